"""`inspan top`, driven in tmux."""

import getpass
import signal

import psutil
import pytest

from benchmarks.server import USERS, shared_server

from gpus import HEAT, LOST
from support import BUILD, Terminal, wait_until

KEYS = "up/down select"


def open_top(terminal, variables="LANG=C.UTF-8 LC_ALL="):
    terminal.type(f"stty -g > before; {variables} inspan top; echo status=$?; stty -g > after")
    terminal.shows(KEYS)


def process_of_top(box):
    (top,) = (p for p in box.survivors() if p.cmdline() == ["inspan", "top"])
    return top


def line_with(terminal, text):
    return next(line for line in terminal.shows(text).splitlines() if text in line)


def assert_restored(terminal):
    wait_until(lambda: terminal.variable("alternate_on") == "0", "the shell's screen")
    assert (terminal.variable("cursor_flag"), terminal.variable("wrap_flag")) == ("1", "1")
    terminal.type("stty -g > after")
    wait_until(lambda: terminal.sandbox.lines("after"))
    wait_until(lambda: terminal.sandbox.lines("after") == terminal.sandbox.lines("before"))


def test_it_shows_devices_processes_leases_the_queue_and_searches(box, gpus, terminal):
    box.hold("--devices 0")
    trial = "echo loss=0.25; mkdir first || exec sleep 600"
    box.start("tune --devices 1 -n 9 --minimize loss sh -c", trial, "uniform(0,1)").says("0.25")
    box.start("run -g 4 true").says("waiting")
    outsider = box.spawn(["sh", "-c", "while :; do :; done"])
    gpus.add_process(2, outsider.pid, 9216)
    gpus.change(2, utilization=100, celsius=91, milliwatts=250_000, clock_reasons=HEAT, clock=700)
    gpus.change(3, error=LOST)
    open_top(terminal)

    user = getpass.getuser()
    row = line_with(terminal, "██").split()
    expected = ["2", "100%", "9.0/40G", "91C", "250/400W", "heat!", "busy:", user]
    assert [row[0], row[2], row[4], *row[6:]] == expected
    terminal.shows("the GPU is lost")
    terminal.shows("[best loss=0.25, 1/9 trials]")
    assert "waiting" in line_with(terminal, "#1 in queue, wants 4")
    assert line_with(terminal, f" {outsider.pid} ").split()[2:4] == [user, "9.0G"]
    assert "sleep 600" in line_with(terminal, " idle-gpu ")
    assert "[no lease]" in line_with(terminal, " throttled ")


def test_keys_select_a_job_show_its_diagnosis_and_log_and_stop_it(box, gpus, terminal):
    first = box.hold("--devices 1")
    noisy = r"printf '\033]0;title\007\033[31mred\n10%%\r99%%\nwide 한글\n'; exec sleep 600"
    second = box.start("run --devices 0 sh -c", noisy)
    second.says("wide")
    open_top(terminal)
    terminal.shows(">  1 ")
    terminal.press("Down")
    terminal.shows(">  2 ")
    terminal.press("w")
    assert "Diagnosis of job 2" in terminal.shows("idle-gpu: GPU 0 ran nothing")
    terminal.press("l")
    log = ["red", "99%", "wide 한글"]
    wait_until(lambda: [line.strip() for line in terminal.screen().splitlines()[2:5]] == log)
    terminal.press("q", "s")
    terminal.shows("Stop job 2?")
    terminal.press("n")
    terminal.shows(KEYS)
    assert second.process.poll() is None
    terminal.press("s", "y")
    terminal.shows("job 2 has stopped")
    second.wait(128 + signal.SIGTERM)
    assert first.process.poll() is None


def test_a_yes_never_reaches_the_job_that_took_the_place_of_the_one_asked_about(box, terminal):
    first, second = box.hold(), box.hold()
    open_top(terminal)
    terminal.shows(">  1 ")
    terminal.press("s")
    terminal.shows("Stop job 1?")
    first.signal(signal.SIGTERM)
    terminal.shows("that job has ended")
    terminal.press("y", "q")
    terminal.shows("status=0")
    assert second.process.poll() is None


def test_sixteen_gpus_and_many_jobs_fit_80x24_and_any_resize(box):
    gpus = box.use_gpus(16)
    for _ in range(6):
        box.hold()
    for index in range(16):
        gpus.add_process(index, 5_000_000 + index, foreign=True)
    terminal = Terminal(box, 80, 24)
    open_top(terminal)
    rows = terminal.shows("(1-4 of 6)").splitlines()
    assert [row.split()[0] for row in rows[2:18]] == [str(index) for index in range(16)]
    assert all("/400W" in row for row in rows[2:18])
    terminal.press("End")
    terminal.shows(">  6 ")
    terminal.press("p")
    terminal.shows("5000015")
    terminal.press("Escape")
    for size in [(1, 1), (20, 4), (60, 12)]:
        terminal.resize(*size)
    terminal.shows("more: press g")
    terminal.resize(200, 60)
    assert ">  6 " in terminal.shows("5000015")
    terminal.press("q")
    terminal.shows("status=0")
    terminal.close()


def test_without_colour_or_utf8_it_sends_only_plain_ascii(box, gpus, terminal):
    box.start("run sh -c 'echo é; exec sleep 600'").says("é")
    gpus.change(1, utilization=100)
    open_top(terminal, "LC_ALL=C NO_COLOR=1")
    assert "echo ?" in terminal.shows("##")
    assert terminal.screen("-e").isascii()
    assert "\x1b" not in terminal.screen("-e")
    terminal.press("q")
    terminal.shows("status=0")
    open_top(terminal)
    assert "\x1b[32m" in wait_until(lambda: "free" in (s := terminal.screen("-e")) and s)


@pytest.mark.parametrize(
    "ending", ["q", "C-c", "C-z", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGABRT", "SIGRTMIN"]
)
def test_the_terminal_is_restored_on_any_exit(box, terminal, ending):
    open_top(terminal)
    assert terminal.variable("alternate_on") == "1"
    if ending.startswith("SIG"):
        process_of_top(box).send_signal(signal.Signals[ending])
    else:
        terminal.press(ending)
    assert_restored(terminal)
    if ending == "C-z":
        terminal.type("fg")
        assert "A100" in terminal.shows("HOLDER")


def test_it_ends_with_its_terminal_even_under_nohup(box, terminal):
    terminal.type("trap '' HUP; inspan top")
    terminal.shows(KEYS)
    top = process_of_top(box)
    terminal.close()
    wait_until(lambda: top not in box.survivors())


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_hung_driver_never_freezes_the_keys(box, gpus, terminal, from_the_start):
    job = box.hold()
    gpus.configure(hangs=from_the_start)
    open_top(terminal)
    terminal.shows(">  1 " if from_the_start else "A100")
    gpus.configure(hangs=True)
    terminal.shows("the NVIDIA driver has not answered")
    terminal.press("l")
    terminal.shows("Log of job 1")
    terminal.press("s", "y")
    job.wait(128 + signal.SIGTERM)
    terminal.press("q", "q")
    terminal.shows("status=0")


def test_a_broken_driver_is_named_and_cores_are_summed_up(box, gpus, terminal):
    gpus.configure(init_error=18)
    open_top(terminal)
    terminal.shows("version mismatch")
    terminal.press("q")
    terminal.type("inspan top --cpu")
    cores = len(psutil.Process().cpu_affinity())
    terminal.shows(f"each CPU core is one device: {cores} of {cores} free")


def test_without_a_terminal_it_points_to_status_watch(box):
    assert "status --watch" in box.run("top", status=1).err


@pytest.mark.root
def test_another_users_job_has_a_health_but_no_log_and_cannot_be_stopped(box):
    with shared_server(BUILD, gpus=2) as server:
        theirs = box.start("run sh -c 'echo up; exec sleep 600'", **server.as_user(USERS[0]))
        theirs.says("up")
        terminal = Terminal(box)
        variables = " ".join(f"{name}={value}" for name, value in server.environment.items())
        as_other = f"setpriv --reuid {USERS[1].uid} --regid {USERS[1].uid} --clear-groups"
        open_top(terminal, f"{as_other} env {variables}")
        assert f"{USERS[0].uid}" in line_with(terminal, " idle-gpu ")
        terminal.press("l")
        terminal.shows("only your own Inspan jobs have a log")
        terminal.press("s")
        terminal.shows("you can stop only your own")
        terminal.press("y", "q")
        terminal.shows("status=0")
        assert theirs.process.poll() is None
        terminal.close()
