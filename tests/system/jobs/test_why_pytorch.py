"""A part of the benchmark's suite of real PyTorch jobs. Other tests load the cores meanwhile."""

import pytest

from benchmarks.jobs.diagnosis import running
from benchmarks.jobs.diagnosis_cases import Case

from support import BUILD, wait_until

pytestmark = pytest.mark.peer


@pytest.fixture(autouse=True)
def one_thread(box):
    """On loaded cores, threads that wait for each other would slow a step more than any fault."""
    box.env["MKL_NUM_THREADS"] = "1"


def kinds(answer):
    return {finding["kind"]: finding["evidence"] for finding in answer["findings"]}


@pytest.mark.parametrize(
    ("case", "by_inspan", "evidence"),
    [
        (Case("slow-decoding-forkserver", "loader-cpu"), False, "1 loader worker is"),
        (Case("slow-server", "loader-io"), False, "2 loader workers wait"),
        (Case("slow-decoding-no-workers", "host-bound"), True, "diagnosis_jobs.py:"),
        (Case("many-threads", "oversubscribed"), False, "threads want to run"),
        (Case("evaluation-with-graphs", "memory-growth"), True, "host memory"),
        (Case("hang", "stalled", ranks=2), True, "rank 0 waits for its peers"),
        (Case("sleepy-rank", "straggler", ranks=2), False, "for rank 1, which sleeps"),
    ],
    ids=lambda value: getattr(value, "job", ""),
)
def test_the_fault_is_found(box, case, by_inspan, evidence):
    with running(case, box.folder, box.env, by_inspan, BUILD) as run:
        found = wait_until(lambda: kinds(run.why("--seconds", "3")).get(case.expected), case.name)
    assert evidence in found


def test_a_job_with_workers_and_evaluation_pauses_has_no_fault(box):
    with running(Case("evaluation", None), box.folder, box.env, True, BUILD) as run:
        assert set(kinds(run.why("--seconds", "5"))) <= {"oversubscribed"}
