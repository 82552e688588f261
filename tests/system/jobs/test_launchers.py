"""The real torchrun, Accelerate, DeepSpeed, Horovod, MPI and Hydra under a lease."""

import json
import os
import re
import sys

import pytest

from frameworks import use_deepspeed, use_horovod
from gpus import EXCLUSIVE_PROCESS, LOST

pytestmark = pytest.mark.usefixtures("gpus")

SEES = """
    import os
    os.write(1, f"sees {os.environ['CUDA_VISIBLE_DEVICES']}\\n".encode())
"""
JOIN = """
    import os, sys, time, torch, torch.distributed as dist
    for ours, theirs in ("RANK", "OMPI_COMM_WORLD_RANK"), ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"):
        os.environ.setdefault(ours, os.environ.get(theirs, ""))
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    dist.init_process_group("gloo")
"""
# Neither trial ends before all four ranks have met their peers.
OVERLAP = f"""{JOIN}
    with open("seen", "a") as seen:
        print(os.environ["MASTER_PORT"], os.environ["CUDA_VISIBLE_DEVICES"], file=seen)
    while len(open("seen").readlines()) < 4:
        time.sleep(0.05)
    os.write(1, b"loss=1\\n")
    os._exit(0)
"""
FAILS = f"""{JOIN}
    dist.barrier()
    if dist.get_rank() == 1:
        {{}}
    dist.all_reduce(torch.ones(3))
"""
HOROVOD = """
    import sys, time, torch, horovod.torch as hvd
    hvd.init()
    if "wait" in sys.argv: time.sleep(600)
    if "fail" in sys.argv and hvd.rank() == 1: raise ValueError("bad batch")
    print(f"total={hvd.allreduce(torch.ones(1), op=hvd.Sum).item()}\\n", end="")
"""
MPIRUN = "mpirun --allow-run-as-root --oversubscribe"


def write_accelerate_config(box, name="a.yaml", **settings):
    usual = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "MULTI_GPU"}
    settings = usual | {"num_machines": 1, "num_processes": 2} | settings
    (box.folder / name).parent.mkdir(parents=True, exist_ok=True)
    box.write(name, "".join(f"{key}: {value}\n" for key, value in settings.items()))


def two_ranks_under(box, launcher):
    """The start of a line that runs a script on two ranks, with a fixed port where it takes one."""
    if launcher == "deepspeed":
        use_deepspeed(box)
    if launcher == "old torchrun":
        use_horovod(box)
    write_accelerate_config(box, main_process_port=29500)
    return {
        "torchrun": "torchrun --nproc_per_node=2 --master_port 29500",
        "old torchrun": "torchrun --nproc_per_node=2",
        "accelerate": "accelerate launch --config_file a.yaml",
        "deepspeed": "deepspeed --num_gpus 2",
        "mpirun": f"{MPIRUN} -np 2 python",
    }[launcher]


def summary_of(job):
    return job.err[job.err.rindex("\nerror: ") + 1 :]


LAUNCHERS = [
    "torchrun",
    "mpirun",
    *(pytest.param(n, marks=pytest.mark.slow) for n in ("old torchrun", "accelerate", "deepspeed")),
]


@pytest.mark.peer
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_parallel_trials_get_the_launchers_count_of_gpus_and_a_port_each(box, launcher):
    box.write("job.py", OVERLAP)
    line = f"{two_ranks_under(box, launcher)} job.py --x uniform(0,1)"
    study = box.json(f"tune -n 2 --minimize loss --json {line}")
    assert [trial["state"] for trial in study["trials"]] == ["COMPLETE"] * 2
    ports, gpus = zip(*(line.split() for line in set(box.lines("seen"))), strict=True)
    assert (len(set(ports) - {"29500"}), sorted(gpus)) == (2, ["0,1", "2,3"])
    assert study["reproduce"].startswith("inspan run -g 2 ")


@pytest.mark.peer
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_exception_is_named_and_not_a_victims_or_the_launchers(box, launcher):
    box.write("job.py", FAILS.format('raise ValueError("bad batch")'))
    line = two_ranks_under(box, launcher).replace("29500", "29517")
    job = box.run(f"run {line} job.py", status=1)
    assert "the command failed: ValueError: bad batch (job.py:10)" in summary_of(job)


@pytest.mark.peer
@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_rank_that_exits_with_no_traceback_is_quoted(box, launcher):
    box.write("job.py", FAILS.format('sys.exit("dataset missing: /data/x")'))
    line = two_ranks_under(box, launcher).replace("29500", "29519")
    assert "dataset missing: /data/x" in summary_of(box.run(f"run {line} job.py", status=1))


@pytest.mark.peer
@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["torchrun", "deepspeed", "mpirun"])
def test_a_rank_that_crashes_is_named_with_its_line(box, launcher):
    box.write("job.py", FAILS.format("os.kill(os.getpid(), 11)"))
    line = two_ranks_under(box, launcher).replace("29500", "29518")
    job = box.run(f"run {line} job.py", status=None)
    assert "one of its ranks was killed by SIGSEGV (job.py:10)" in summary_of(job)


@pytest.mark.peer
@pytest.mark.slow
def test_accelerates_gpu_list_is_waited_for_or_refused(box):
    box.write("job.py", SEES)
    write_accelerate_config(box, "hf/accelerate/default_config.yaml", gpu_ids="1,3")
    box.env["HF_HOME"] = str(box.folder / "hf")
    error = box.run("run -g 2 --devices 2,3 accelerate launch job.py", status=2).err
    assert re.search(r'"gpu_ids: 1,3" in \S+default_config.yaml names GPUs outside', error)
    holder = box.hold("--devices 3")
    job = box.start("run accelerate launch job.py")
    job.says("GPU 3 is leased")
    holder.process.terminate()
    assert job.wait().out == "sees 1,3\n" * 2


@pytest.mark.peer
@pytest.mark.slow
def test_deepspeeds_count_means_the_leased_gpus_and_a_lost_gpu_is_named(box, gpus):
    use_deepspeed(box)
    box.write("job.py", SEES)
    assert "sees 1\n" in box.run("run --devices 1 deepspeed --num_gpus 1 job.py").out
    gpus.change(0, error=LOST)
    assert "leave the launcher out" in box.run("run deepspeed job.py", status=125).err


@pytest.mark.peer
@pytest.mark.parametrize("launcher", ["horovodrun", "mpirun"])
@pytest.mark.slow
def test_horovod_runs_under_its_launchers_and_its_victim_is_not_blamed(box, launcher):
    use_horovod(box)
    box.write("job.py", HOROVOD)
    job = box.run(f"run {launcher} -np 2 python job.py")
    assert (job.out.count("total=2.0"), "warning: " in job.err) == (2, False)
    job = box.run(f"run -g 2 {launcher} -np 2 python job.py fail", status=None)
    assert "ValueError: bad batch" in summary_of(job)


@pytest.mark.peer
@pytest.mark.slow
def test_a_horovod_script_without_its_launcher_is_warned_of_while_it_runs(box):
    use_horovod(box)
    box.write("job.py", HOROVOD)
    assert "the 2 ranks never met" in box.run("run -g 2 job.py").err
    box.start("run -g 2 job.py wait").says('put "horovodrun -np 2 python" before the script')


def test_ranks_that_only_listen_for_themselves_have_not_met(box):
    code = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(1)"
    assert "never met" in box.run("run -g 2", sys.executable, "-c", code).err


@pytest.mark.peer
@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("+how=divide", "ZeroDivisionError: division by zero (job.py:6)"),
        ("+how=build", "Error in call to target 'builtins.range': TypeError("),
        ("lr=1", "Could not override 'lr'. To append to your config use +lr=1"),
    ],
)
@pytest.mark.slow
def test_the_cause_is_named_under_hydra(box, override, cause):
    use_horovod(box)
    box.write(
        "job.py",
        """
        import hydra
        @hydra.main(version_base=None)
        def main(config):
            if config.how == "build":
                hydra.utils.instantiate({"_target_": "builtins.range"})
            1 / 0
        main()
        """,
    )
    assert cause in summary_of(box.run(f"run job.py {override}", status=1))


@pytest.mark.peer
@pytest.mark.parametrize("warm", ["", "--warm"])
@pytest.mark.slow
def test_a_search_works_with_the_oldest_pytorch_and_python(box, warm):
    use_horovod(box)
    box.write(
        "job.py",
        f"""{JOIN}
    import inspan
    assert torch.__version__.startswith("2.1.")
    total = torch.tensor(float(sys.argv[1]))
    dist.all_reduce(total)
    inspan.report(loss=total.item())
    """,
    )
    study = box.json(f"tune -g 2 -n 2 {warm} --minimize loss --json job.py int(3,4)")
    assert sorted(trial["value"] for trial in study["trials"]) == [6, 8]


def test_a_count_that_does_not_fit_stops_a_job_or_a_sweep_before_it_starts(box, gpus):
    box.write("torchrun", "#!/bin/sh\necho $CUDA_VISIBLE_DEVICES >> seen; echo loss=1\n")
    sweep = {"method": "grid", "metric": {"name": "loss"}, "parameters": {"a": {"values": [1]}}}
    command = ["./torchrun", "--nproc_per_node=3", "fit.py", "${args}"]
    box.write("s.yaml", json.dumps(sweep | {"command": command}))
    for line in ("tune -g 2 s.yaml", "run -g 2 ./torchrun --nproc_per_node=3 fit.py"):
        assert "pass -g 3" in box.run(line, status=2).err
    box.run("tune s.yaml")
    box.run("tune -n 1 --minimize loss --try nproc=1 ./torchrun --nproc choice(1,2) fit.py")
    assert box.lines("seen") == ["0,1,2", "0,1"]
    gpus.change(0, compute_mode=EXCLUSIVE_PROCESS)
    crowded = box.run("run -g 1 --devices 0 --single ./torchrun --nproc 2 fit.py", status=125)
    assert "exclusive-process mode forbids" in crowded.err


@pytest.mark.peer
@pytest.mark.slow
def test_every_option_of_the_real_torchrun_works_or_is_refused_by_name(box):
    from torch.distributed.run import get_args_parser

    values = {"--rdzv-backend": "c10d", "--node-rank": "0", "--master-addr": "127.0.0.1"}
    box.write("job.py", "")
    for action in get_args_parser()._actions:
        for name in set(action.option_strings) - {"-h", "--help"}:
            value = "" if action.nargs == 0 else values.get(action.option_strings[0], "1")
            script = "job" if "--module" in action.option_strings else "job.py"
            script = "true" if "--no-python" in action.option_strings else script
            job = box.run(f"run {name} {value} {script}", status=None)
            refusal = f"torchrun's {name.replace('_', '-')} is not supported"
            assert job.process.returncode == 0 or refusal in job.err, name


def test_torchruns_abbreviations_and_variables_are_heeded_or_named(box):
    box.write("job.py", "")
    assert box.run("run --nnode=1 --nproc 2 --shutdown_timeout 5 echo a").out == "a\na\n"
    assert "torchrun's --redirects is not" in box.run("run --redir 3 true", status=2).err
    assert box.run("run job.py x", env={"PYTHON_EXEC": "echo"}).out == "job.py x\n"
    assert "PYTHON_EXEC names" in box.run("run job.py", status=127, env={"PYTHON_EXEC": "no"}).err
    assert "does not read torchrun's PET_NNODES" in box.run("run true", env={"PET_NNODES": "2"}).err


@pytest.mark.parametrize(("has_terminal", "world"), [(True, "2\n2\n"), (False, "8\n8\n")])
def test_a_shell_from_srun_is_one_node_and_an_srun_typed_in_it_is_not(box, has_terminal, world):
    ours, theirs = os.openpty()
    task = box.spawn(["sleep", "600"], **({"stdin": theirs} if has_terminal else {}))
    step = {"JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_TASKS": 4, "PROCID": 0, "PTY_PORT": 1}
    step |= {"STEP_NODELIST": "localhost", "TASK_PID": task.pid}
    slurm = {f"SLURM_{name}": str(value) for name, value in step.items()}
    assert box.run("run -g 2 printenv WORLD_SIZE", env=slurm).out == world
    os.close(ours)
    os.close(theirs)
