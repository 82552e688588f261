"""The check of the folders' order finds each kind of fault that it is there for."""

import shutil

import pytest

from tools.check_layers import faults_in

from support import ROOT


@pytest.mark.parametrize(
    ("file", "line", "fault"),
    [
        ("src/tuning/search/x.h", '#include "jobs/job/command.h"', "does no I/O"),
        ("src/tuning/search/x.h", '#include "base/file.h"', "does no I/O"),
        ("src/jobs/diagnose/x.cpp", "#include <fstream>", "does no I/O"),
        ("src/jobs/diagnose/x.cpp", "auto t = Clock::now();", "reads no clock"),
        ("src/jobs/diagnose/x.h", '#include "jobs/diagnose/probe/probe.h"', "may not include"),
        ("src/jobs/job/x.h", '#include "jobs/launch/job.h"', "may not include jobs/launch/"),
        ("src/jobs/x.h", "", "is not listed"),
        ("training/recipes/common/x.h", '#include "recipes/squad/squad.h"', "may not include"),
        ("training/state/x.h", "void replace_file(int fd);", "declared in both"),
        ("src/ui/top/x.h", "struct Trial {", "Trial is defined by two headers of src/"),
    ],
)
def test_a_fault_is_found(tmp_path, file, line, fault):
    for half in ("src", "training"):
        shutil.copytree(ROOT / half, tmp_path / half)
    (tmp_path / file).write_text(line)
    [found] = faults_in(tmp_path)
    assert fault in found
