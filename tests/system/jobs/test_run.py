import json
import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("gpus")

PRINT_ENV = "import json, os; print(json.dumps(dict(os.environ)))"


def environments(box, options, **kwargs):
    lines = box.run(f"run {options} python -c", PRINT_ENV, **kwargs).out.splitlines()
    return sorted(map(json.loads, lines), key=lambda env: env.get("RANK", ""))


@pytest.mark.peer
def test_ranks_get_every_variable_that_torchrun_sets(box):
    box.write(
        "env.py", "import json, os\njson.dump(dict(os.environ), open(os.environ['RANK'], 'w'))"
    )
    box.spawn(["torchrun", "--standalone", "--nproc-per-node", "2", "env.py"]).wait()
    theirs = json.loads((box.folder / "1").read_text())
    ours = environments(box, "-g 2")[1]

    launcher_variables = {
        k
        for k in theirs
        if k.startswith(("TORCH", "MASTER", "ROLE")) or "RANK" in k or "WORLD" in k
    }
    assert launcher_variables - set(ours) <= {"TORCHELASTIC_SIGNALS_TO_HANDLE"}
    for name in launcher_variables:
        if not name.startswith(("TORCHELASTIC", "MASTER")):
            assert ours[name] == theirs[name], name


def test_ranks_share_a_port_and_see_all_of_the_jobs_gpus(box):
    inherited = {"TORCHELASTIC_USE_AGENT_STORE": "True", "MASTER_PORT": "1"}
    ranks = environments(box, "-g 3 --devices 1-3", env=inherited)
    assert [env["LOCAL_RANK"] for env in ranks] == ["0", "1", "2"]
    assert len({env["MASTER_PORT"] for env in ranks} - {"1"}) == 1
    for env in ranks:
        assert (env["CUDA_VISIBLE_DEVICES"], env["CUDA_DEVICE_ORDER"]) == ("1,2,3", "PCI_BUS_ID")
        assert (env["WORLD_SIZE"], env["TORCHELASTIC_USE_AGENT_STORE"]) == ("3", "False")


def test_single_starts_one_process_without_rank_variables(box):
    inherited = {"RANK": "3", "WORLD_SIZE": "8", "LOCAL_RANK": "1", "MASTER_PORT": "1"}
    (env,) = environments(box, "-g 2 --single", env=inherited)
    assert env["CUDA_VISIBLE_DEVICES"] == "0,1"
    assert not set(inherited) & set(env)
    assert 20000 <= int(env["INSPAN_PORT"]) < 29000


@pytest.mark.parametrize("name", ["torchrun", "mpirun", "horovodrun", "accelerate", "deepspeed"])
def test_a_launcher_starts_once(box, name):
    box.write(name, '#!/bin/sh\necho "rank=$RANK on $CUDA_VISIBLE_DEVICES"')
    assert box.run(f"run -g 2 ./{name}").out == "rank= on 0,1\n"


def test_cpu_hides_the_gpus(box):
    job = box.run("run --cpu printenv CUDA_VISIBLE_DEVICES")
    assert job.out == "\n"
    assert job.err.count("each CPU core is one device") == 1


def test_threads_are_a_devices_share_of_the_usable_cores_unless_the_user_chose(box):
    box.use_gpus(1)
    cores = sorted(os.sched_getaffinity(0))[:2]
    show = [
        "inspan",
        "run",
        "printenv",
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
    ]

    def threads(allowed, **env):
        command = ["taskset", "-c", ",".join(map(str, allowed)), *show]
        return box.spawn(command, env=env).wait().out.split()

    assert threads(cores) == [str(len(cores))] * 3
    assert threads(cores[:1]) == ["1"] * 3
    assert threads(cores, OMP_NUM_THREADS="5", MKL_NUM_THREADS="7") == ["5", "7", "5"]
    box.use_gpus(2)
    assert threads(cores) == ["1"] * 3


def test_a_py_file_runs_under_the_python_on_path(box):
    box.write("show.py", "import sys; print(sys.executable, sys.argv[1:])").chmod(0o644)
    python = shutil.which("python", path=box.env["PATH"])
    assert box.run("run show.py -g 2 -- --help").out == f"{python} ['-g', '2', '--', '--help']\n"


def test_arguments_reach_the_command_untouched(box):
    words = ["", "a b", "[1,2]", "$HOME", "++", "\udcff"]
    shown = box.run("run -g1 -- python -c", "import sys; print(ascii(sys.argv[1:]))", *words)
    assert shown.out.strip() == ascii(words)


def test_standard_input_goes_to_rank_0(box):
    job = box.start("run -g 2 sh -c", 'echo "$RANK:$(cat)"', stdin=subprocess.PIPE)
    job.process.communicate(b"hello")
    assert sorted(job.wait().out.split()) == ["0:hello", "1:"]


def test_the_status_is_that_of_the_rank_that_failed_first(box):
    failed = box.run("run -g 3 sh -c", '[ "$RANK" = 1 ] && exit 7; exec sleep 600', status=7)
    assert "rank 1 exited with status 7" in failed.err
    assert "ranks 0, 2 were stopped because of it" in failed.err
    assert "SIGSEGV" in box.run("run sh -c 'kill -SEGV $$'", status=139).err


def test_a_command_that_cannot_start_is_refused_without_waiting_for_a_device(box):
    box.hold("-g 4")
    box.write("plain", "").chmod(0o644)
    assert "not found on PATH" in box.run("run no-such-program", status=127).err
    assert "cannot run ./missing.py" in box.run("run ./missing.py", status=127).err
    assert "Permission denied" in box.run("run ./plain", status=126).err


def test_a_script_with_windows_line_ends_gets_a_hint(box):
    box.write("script.sh", "#!/bin/sh\r\ntrue\r\n")
    assert "Windows line ends" in box.run("run -g 2 ./script.sh", status=127).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run", "needs a command"),
        ("run -g 0 true", "count of 1 or more"),
        ("run -g 0,1 true", "count of 1 or more"),
        ("run -g", "-g needs a value"),
        ("run --devices x true", "--devices takes"),
        ("run --singel true", "did you mean --single?"),
        ("stauts", "did you mean status?"),
        ("status extra", "extra"),
        ("", "name a command"),
    ],
)
def test_a_usage_error_names_its_cause(box, line, cause):
    assert cause in box.run(line, status=2).err


def test_ranks_that_never_meet_get_a_warning(box):
    assert "never met" in box.run("run -g 2 true").err
    assert box.run("run -g 2 --single true").err == ""


@pytest.mark.parametrize(
    ("used", "warning"),
    [((0, 0), "all 2 ranks compute on GPU 0"), ((0, 3), "GPU 3, which is outside")],
)
def test_computing_on_the_wrong_gpus_gets_a_warning(box, gpus, used, warning):
    job = box.start("run -g 2 sh -c 'echo $$ >> pids; exec sleep 600'")
    for index, pid in zip(used, box.pids("pids", 2), strict=True):
        gpus.add_process(index, pid)
    job.says(warning)


def test_lines_of_different_ranks_do_not_mix(box):
    script = """
import os
for _ in range(300):
    for _ in range(20):
        os.write(1, os.environ["RANK"].encode() * 50)
    os.write(1, b"\\n")
"""
    lines = box.run("run -g 4", sys.executable, "-c", script).out.splitlines()
    assert sorted(lines) == [rank * 1000 for rank in "0123" for _ in range(300)]
