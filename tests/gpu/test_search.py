"""Searches over an ordinary DDP script."""

import re


def leases_in(logs):
    return {re.search(r"lease (\w+)", log)[1] for log in logs}


def test_cold_trials_each_get_a_lease(box):
    count = 1 if box.gpus else min(len(box.devices()), 2)
    logs = box.search(f"-g {count}", trials=2)
    assert all(f"{count} ranks" in log for log in logs)
    assert len(leases_in(logs)) == 2


def test_warm_trials_start_their_device_after_the_fork(box):
    box.search("--warm", trials=4)


def test_packed_trials_share_a_lease(box):
    # Inside a job of one device, so that the trials have no other to spread to.
    job = box.start(f"run {box.cpu} sh -c", "env; echo holding; exec sleep 600")
    job.says("holding")
    box.env |= dict(re.findall(r"^((?:INSPAN_LEASE|CUDA_)\w*)=(.*)$", job.out, re.MULTILINE))
    assert len(leases_in(box.search("--per-gpu 2", trials=2))) == 1
