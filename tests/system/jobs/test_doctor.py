import json
from pathlib import Path

import pytest

from gpus import LOST

has_driver = Path("/dev/nvidiactl").exists()


def examine(box, status, **options):
    report = json.loads(box.run("doctor --json", status=status, **options).out)
    assert report["ok"] == (status == 0)
    return by_name(report)


def by_name(report):
    for check in report["checks"]:
        assert bool(check["fix"]) == (check["status"] in ("warn", "fail"))
    return {check["name"]: check for check in report["checks"]}


@pytest.fixture
def no_torch(box):
    """Keeps the tests that are not about PyTorch quick."""
    (box.folder / "broken").mkdir()
    box.write("broken/torch.py", "raise ImportError('libcudnn.so.9: cannot open shared object')")
    box.write("json.py", "raise SystemExit('a file of the working folder was imported')")
    box.env["PYTHONPATH"] = str(box.folder / "broken")


@pytest.mark.peer
@pytest.mark.skipif(has_driver, reason="needs a machine without an NVIDIA driver")
def test_a_machine_without_gpus_passes_with_a_real_all_reduce(box):
    checks = examine(box, 0)
    assert checks["driver"]["status"] == "skip"
    assert (checks["pytorch"]["status"], checks["all-reduce"]["status"]) == ("ok", "ok")
    assert "Gloo" in checks["all-reduce"]["detail"]
    assert box.survivors() == []


@pytest.mark.peer
def test_a_cpu_build_beside_gpus_and_ranks_that_cannot_meet_both_fail(box, gpus):
    checks = examine(box, 1, env={"GLOO_SOCKET_IFNAME": "absent0"})
    assert "580.65.06" in checks["driver"]["detail"]
    assert "without CUDA" in checks["pytorch"]["detail"]
    assert "CUDA 13.0 or older" in checks["pytorch"]["fix"]
    assert checks["all-reduce"]["status"] == "fail"
    assert "absent0" in checks["all-reduce"]["detail"]


@pytest.mark.skipif(not has_driver, reason="needs an NVIDIA driver")
def test_the_real_driver_and_its_library_agree(box):
    assert (
        by_name(json.loads(box.run("doctor --json", status=None).out))["driver"]["status"] == "ok"
    )


@pytest.mark.usefixtures("no_torch")
def test_each_fault_is_reported_whatever_the_others_are(box, gpus):
    gpus.change(3, error=LOST)
    box.leases.mkdir(0o755)

    script = (
        "ulimit -n 256; mount -t tmpfs -o size=64m none /dev/shm; taskset -c 0 inspan doctor $0"
    )
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
    variables = {"CUDA_VISIBLE_DEVICES": "0,7,1"}
    checks = by_name(json.loads(box.spawn([*command, "--json"], env=variables).wait(1).out))
    for name, status, detail in [
        ("driver", "warn", "GPU 3 is unavailable"),
        ("pytorch", "fail", "libcudnn.so.9"),
        ("visible-devices", "warn", 'CUDA stops at "7"'),
        ("shared-memory", "fail", "64M"),
        ("open-files", "warn", "256"),
        ("cores", "warn", "1 of"),
        ("lease-folder", "warn", "mode 7"),
        ("all-reduce", "skip", "needs PyTorch"),
    ]:
        assert (checks[name]["status"], detail in checks[name]["detail"]) == (status, True), name
    assert "--shm-size" in checks["shared-memory"]["fix"]


@pytest.mark.usefixtures("no_torch")
def test_a_folder_of_its_own_is_not_taken_for_a_shared_one(box):
    (box.folder / "tmp").mkdir()
    script = "mount -t tmpfs none tmp;  cd tmp; inspan doctor"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
    shown = box.spawn(command, env={"INSPAN_LEASE_DIR": f"{box.folder}/tmp/inspan"}).wait(1).out
    assert "is private to this container or login" in shown
    assert "(tmpfs)" in shown
    assert "fix: bind the host's folder" in shown


@pytest.mark.usefixtures("no_torch")
def test_a_driver_that_does_not_match_its_library_needs_a_reboot(box, gpus):
    gpus.configure(init_error=18)
    driver = examine(box, 1)["driver"]
    assert (driver["status"], "mismatch" in driver["detail"]) == ("fail", True)
    assert "reboot" in driver["fix"]


def test_no_python_on_path_is_a_failure_and_not_an_error(box):
    only_inspan = box.env["PATH"].split(":")[0]
    assert "no python on PATH" in examine(box, 1, env={"PATH": only_inspan})["pytorch"]["detail"]
