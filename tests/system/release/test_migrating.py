"""The commands of docs/migrating.md, as they stand there. The GPUs are stand-ins."""

import ast
import os
import re
import shutil

import optuna
import pytest

from frameworks import use_loggers
from pictures import write_colours
from support import ROOT, wait_until

pytestmark = pytest.mark.peer

PAGE = (ROOT / "docs/migrating.md").read_text()


@pytest.fixture
def gpus(box):
    shutil.copytree(ROOT / "examples/migrating", box.folder, dirs_exist_ok=True)
    box.env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    box.env["PRTE_MCA_rmaps_default_mapping_policy"] = ":oversubscribe"
    return box.use_gpus(8)


def commands(title):
    section = PAGE.partition(f"\n## {title}")[2].partition("\n## ")[0]
    return re.findall(r"^\$ (.*)", section, re.MULTILINE)


def shell(box, line):
    return box.spawn(["sh", "-c", line]).wait()


@pytest.mark.slow
def test_a_ray_tune_search_ends_with_the_best_configuration(box, gpus):
    use_loggers(box)
    search, best = (shell(box, line).out for line in commands("Ray Tune"))
    study = box.json("study show --json")
    assert ast.literal_eval(search.rpartition("configuration: ")[2]) == study["best"]["params"]
    assert "batch_size" in best
    assert [len(trial["devices"]) for trial in study["trials"]] == [1] * 10
    assert study["best"]["value"] > 0.8


@pytest.mark.slow
def test_an_optuna_objective_keeps_to_its_gpus_and_its_files(box, gpus):
    (line,) = commands("Optuna")
    shell(box, line)
    study = optuna.load_study(study_name="digits", storage=f"sqlite:///{box.folder}/digits.db")
    assert (len(study.trials), study.best_value > 0.8) == (12, True)
    assert {trial["devices"][0] for trial in box.json("study export --json")["trials"]} == {
        4,
        5,
        6,
        7,
    }
    assert sum("] trial " in line for line in box.lines("digits.log")) == 12


@pytest.mark.slow
def test_a_script_that_spawns_its_ranks_trains_and_so_does_the_recipe(box, gpus):
    write_colours(box.folder / "photos/train", 8)
    script, recipe = commands("A script that spawns")
    for job in [box.spawn(["sh", "-c", script]) for _ in range(2)]:
        assert sorted(re.findall(r"rank=(\d) epoch=1 loss=\d", job.wait().out)) == ["0", "1"]
        assert "warning" not in job.err
    # This build of LibTorch refuses leased GPUs.
    assert "epoch=2" in shell(box, recipe.replace("-g 2", "--cpu --nproc-per-node 2")).out


def test_an_mpirun_job_trains_and_its_ranks_are_not_pinned(box, gpus):
    (line,) = commands("Horovod")
    assert sorted(re.findall(r"rank=(\d) loss=0.000", shell(box, line).out)) == ["0", "1"]
    del box.env["PRTE_MCA_rmaps_default_mapping_policy"]
    cores = box.run("run mpirun -np 1 python -c", "import os; print(os.sched_getaffinity(0))")
    assert cores.out.strip() == str(os.sched_getaffinity(0))


def test_a_gpu_at_30_percent_is_explained(box, gpus):
    start, why, stop = commands("A GPU at 30%")
    assert shell(box, start).out == "1\n"
    wait_until(lambda: "step=1" in box.run("logs 1").out)
    (rank,) = (p for p in box.survivors() if p.parent().name() == "job-keeper")
    gpus.add_process(0, rank.pid)
    gpus.change(0, utilization=30)
    wait_until(lambda: re.search("loader-cpu: .*GPU 0 is 30% busy", shell(box, why).out))
    shell(box, stop)
    assert box.json("ps --json")["jobs"] == []
