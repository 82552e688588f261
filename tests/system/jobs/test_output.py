"""What ranks print reaches the user and the log, and never holds the job up."""

import re
import subprocess
from pathlib import Path

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

PEAK = "grep VmHWM /proc/$PPID/status | tr -dc 0-9 > peak$RANK"


def peak_mib(box):
    return int((box.folder / "peak0").read_text()) / 1024


@pytest.mark.peer  # ASan keeps freed memory.
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("source", ["yes 'step=1 loss=0.5'", "cat /dev/zero"])
@pytest.mark.slow
def test_a_gigabyte_with_or_without_line_ends_arrives_whole_in_bounded_memory(box, ranks, source):
    size = (1 << 30) // ranks
    box.write("job.sh", f"{source} | head -c {size}; {PEAK}")
    counted = box.spawn(["sh", "-c", f"inspan run -g {ranks} ./job.sh | wc -c"]).wait()
    # A line that is too long to hold is broken where another rank's comes in.
    assert 0 <= int(counted.out) - (1 << 30) < (1 if ranks == 1 else 10_000)
    assert peak_mib(box) < 20
    logs = list((box.folder / "state/inspan/jobs/1").glob("*.log*"))
    assert 0 < max(log.stat().st_size for log in logs) < 65 << 20
    for log in logs:
        log.unlink()


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("sink", ["| head -n 1", "> /dev/full"])
def test_a_closed_pipe_or_a_full_disk_costs_a_warning_and_the_log_is_whole(box, ranks, sink):
    box.write("job.sh", "seq 300000 && touch finished")
    shell = box.spawn(["bash", "-o", "pipefail", "-c", f"inspan run -g {ranks} ./job.sh {sink}"])
    assert shell.wait().err.count("cannot be written") == 1
    assert (box.folder / "finished").exists()
    log = re.sub("warning: .*", "", box.run("logs 1 --rank 0").out)
    assert log.replace("\n", "") == "".join(map(str, range(1, 300_001)))


def test_a_full_home_folder_costs_only_the_log(box):
    script = "mkdir state; mount -t tmpfs -o size=64k none state; exec inspan run -g 2 seq 300000"
    job = box.spawn(["unshare", "--map-root-user", "--mount", "sh", "-ec", script]).wait()
    assert len(job.out.split()) == 600_000
    assert "No space left" in job.err


def test_a_reader_that_stops_reading_does_not_hide_a_failure_or_hold_the_devices(box):
    script = "[ $RANK = 0 ] && exec yes; until [ -e fail ]; do sleep 0.01; done; exit 3"
    job = box.start("run -g 2 sh -c", script, stdout=subprocess.PIPE)
    job.process.stdout.peek()
    box.write("fail", "")
    wait_until(lambda: box.states() == ["free"] * 4)
    job.process.stdout.read()
    job.wait(3)


def test_standard_output_and_error_stay_apart_and_both_reach_the_log(box):
    job = box.run("run sh -c 'echo result; echo note >&2'")
    assert (job.out, job.err) == ("result\n", "note\n")
    assert sorted(box.run("logs 1").out.split()) == ["note", "result"]


def test_a_progress_bar_is_redrawn_in_place_while_it_runs(box, terminal):
    box.write(
        "train.py",
        """
        import os, time, tqdm
        bar = tqdm.tqdm(total=4, mininterval=0, disable=os.environ["RANK"] != "0")
        for step in range(4):
            bar.update()
            while step == 1 and not os.path.exists("go"):
                time.sleep(0.01)
        """,
    )
    terminal.type("inspan run -g 2 train.py; echo status=$?")
    terminal.shows("2/4")
    box.write("go", "")
    screen = terminal.shows("status=0")
    assert ("4/4" in screen, "2/4" in screen) == (True, False)


def test_one_process_keeps_its_terminal_so_pdb_works(box, terminal):
    box.write(
        "train.py",
        """
        import os
        answer = 6
        print("terminal:", [os.isatty(fd) for fd in range(3)], os.get_terminal_size().columns)
        breakpoint()
        print("went on with", answer)
        """,
    )
    terminal.type("inspan run --grace 1s --stall-timeout 1s train.py; echo status=$?")
    assert "terminal: [True, True, True] 100" in terminal.shows("(Pdb)")
    terminal.type("answer *= 7")
    terminal.press("C-c")
    terminal.shows("KeyboardInterrupt")
    # Neither that Ctrl-C nor the time that a person takes to think ends the job.
    box.run("run --time-limit 3s sleep 600", status=124)
    terminal.type("p 'still' + ' here'")
    terminal.shows("still here")
    terminal.type("continue")
    assert "went on with" in terminal.shows("status=0")
    assert "went on with" in box.run("logs 1").out


def test_a_shell_in_a_job_has_job_control(box, terminal):
    terminal.type("inspan run -g 2 --single bash --norc")
    terminal.type("echo $$ > inner; sleep 600")
    (shell,) = box.pids("inner", 1)
    wait_until(Path(f"/proc/{shell}/task/{shell}/children").read_text)
    terminal.press("C-c")
    terminal.type("echo gpus=$CUDA_VISIBLE_DEVICES; exit 3")
    terminal.shows("gpus=0,1")
    wait_until(lambda: box.states() == ["free"] * 4)
