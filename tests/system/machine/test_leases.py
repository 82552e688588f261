import os
import signal

import pytest

from gpus import LOST

pytestmark = pytest.mark.usefixtures("gpus")

SHOW = "--single printenv CUDA_VISIBLE_DEVICES"


def test_a_job_waits_and_says_for_what_and_takes_nothing_meanwhile(box):
    holder = box.hold("-g 3")
    waiter = box.start(f"run -g 2 {SHOW}")
    waiter.says("waiting for 2 GPUs; 1 of 4 free")
    assert f"pid {holder.pid}" in waiter.err
    assert box.states() == ["leased", "leased", "leased", "free"]
    holder.signal(signal.SIGTERM)
    assert len(waiter.wait().out.split(",")) == 2


@pytest.mark.parametrize(
    ("options", "env", "cause"),
    [
        ("-g 5", {}, "cannot lease 5 GPUs: this machine has 4"),
        ("-g 3 --devices 0,1", {}, "--devices leaves 2"),
        ("--devices 4-7", {}, "--devices names GPU 4"),
        ("-g 2", {"CUDA_VISIBLE_DEVICES": "3"}, 'CUDA_VISIBLE_DEVICES="3" leaves 1'),
        ("", {"CUDA_VISIBLE_DEVICES": ""}, "pass --cpu"),
    ],
)
def test_more_than_could_ever_be_had_is_an_error_at_once(box, options, env, cause):
    assert cause in box.run(f"run {options} true", env=env, status=125).err


def test_devices_and_the_inherited_variable_both_narrow_the_pool(box, gpus):
    inherited = {"CUDA_VISIBLE_DEVICES": f"1,{gpus[3]['uuid'][:12]}"}
    assert box.run(f"run -g 2 {SHOW}", env=inherited).out == "1,3\n"
    assert box.run(f"run --devices 2-3 {SHOW}", env=inherited).out == "3\n"


def test_a_gpu_that_an_outside_process_computes_on_is_not_free(box, gpus):
    outsider = box.spawn(["sleep", "600"])
    gpus.add_process(0, outsider.pid)
    gpus.change(1, memory={"total": 40960, "reserved": 600, "used": 20000})
    gpus.add_process(2, outsider.pid, graphics=True)
    assert box.states() == ["busy", "busy", "free", "free"]
    assert box.run(f"run -g 2 {SHOW}").out == "2,3\n"

    waiter = box.start(f"run -g 3 {SHOW}")
    waiter.says(f"process {outsider.pid} computes on it")
    outsider.signal(signal.SIGKILL)
    outsider.wait(None)
    assert waiter.wait().out == "0,2,3\n"


def test_a_gpu_that_is_lost_during_the_wait_is_not_leased(box, gpus):
    holder = box.hold("-g 4")
    waiter = box.start(f"run {SHOW}")
    waiter.says("waiting")
    gpus.change(0, error=LOST)
    holder.signal(signal.SIGTERM)
    assert waiter.wait().out.strip() == gpus[1]["uuid"]


def test_a_nested_run_takes_all_of_its_parents_devices_by_default(box):
    box.hold("--devices 0")
    nested = box.run("run -g 3 inspan run inspan run sh -c", "echo $RANK:$CUDA_VISIBLE_DEVICES")
    assert sorted(nested.out.split()) == ["0:1,2,3", "1:1,2,3", "2:1,2,3"]
    assert "enclosing job leaves 2" in box.run("run -g 2 inspan run -g 3 true", status=125).err


def test_nested_jobs_share_out_the_lease_and_leave_nothing_behind(box):
    inner = "echo $CUDA_VISIBLE_DEVICES >> seen; until [ $(wc -l < seen) = 2 ]; do sleep 0.01; done"
    script = 'for _ in 1 2; do inspan run -g 1 sh -c "$0" & done; wait'
    box.run("run -g 2 --devices 2-3 --single sh -c", script, inner)
    assert sorted(box.lines("seen")) == ["2", "3"]
    left = {file.name for file in box.leases.iterdir() if file.suffix != ".lock"}
    assert left == {f"usage-{os.geteuid()}"}


def test_a_nested_run_does_not_wait_for_its_parents_own_gpu_process(box, gpus):
    script = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done; inspan run echo inside"
    job = box.start("run sh -c", script)
    gpus.add_process(0, box.pids("pid", 1)[0])
    box.write("go", "")
    assert job.wait().out == "inside\n"


def test_a_nested_run_stays_on_its_parents_cpus(box):
    assert box.run("run --cpu inspan run printenv CUDA_VISIBLE_DEVICES").out == "\n"


def test_a_lease_variable_from_a_job_that_has_ended_grants_nothing(box):
    stale = box.run("run printenv INSPAN_LEASE").out.strip()
    box.hold("-g 4")
    box.start("run true", env={"INSPAN_LEASE": stale}).says("waiting")
