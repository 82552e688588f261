"""`inspan status --hosts`, through the real ssh to a real sshd on loopback."""

import getpass
import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from support import wait_until

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.sshd]


def listener():
    return socket.create_server(("127.0.0.1", 0))


def free_port():
    with listener() as taken:
        return taken.getsockname()[1]


def start_sshd(box, name, variables, more=""):
    port = free_port()
    settings = " ".join(f"{key}={value}" for key, value in variables.items())
    config = box.write(
        f"{name}.conf",
        f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {box.folder}/key
        AuthorizedKeysFile {box.folder}/key.pub
        PidFile none
        StrictModes no
        UsePAM no
        PasswordAuthentication no
        SetEnv SANDBOX={box.marker} HOME={box.folder} {settings}
        {more}
        """,
    )
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    box.spawn([sshd, "-D", "-e", "-f", config]).says("Server listening")
    return port


@pytest.fixture
def ports(box, gpus):
    """The user's ssh knows each name in this dictionary as a port of loopback."""
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    box.spawn(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"]).wait()
    box.write("ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {box.folder}/ssh.conf "$@"\n')
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    own = {key: box.env[key] for key in ("LD_LIBRARY_PATH", "INSPAN_LEASE_DIR")}
    own["NVML_STANDIN"] = gpus.file
    greeting = 'ForceCommand echo "Welcome {x}"; eval "$SSH_ORIGINAL_COMMAND"'
    with listener() as silent:
        known = {
            "big": start_sshd(box, "big", own, greeting),
            "laptop": start_sshd(box, "laptop", {"INSPAN_LEASE_DIR": box.folder / "other"}),
            "odd": start_sshd(box, "odd", {}, "ForceCommand echo '{\"gpus\": 1}'"),
            "down": free_port(),
            "slow": silent.getsockname()[1],
        }
        common = f"""Host *
            HostName 127.0.0.1
            User {getpass.getuser()}
            IdentityFile {box.folder}/key
            StrictHostKeyChecking no
            UserKnownHostsFile /dev/null
            LogLevel ERROR
        """
        box.write("ssh.conf", "".join(f"Host {n}\n Port {p}\n" for n, p in known.items()) + common)
        yield known


@pytest.mark.usefixtures("ports")
def test_several_hosts_are_one_table_and_one_that_is_down_or_slow_is_one_row(box):
    box.hold()
    box.hold("--memory 10G")
    table = box.start("status --hosts slow,big,down,laptop,odd")
    as_json = box.start("status --hosts big,down --json")
    rows = [line.split(maxsplit=1) for line in table.wait().out.splitlines()[1:]]
    assert [host for host, _ in rows] == ["slow", *["big"] * 4, "down", "laptop", "odd"]
    signs = ["no answer", "leased by", "shared by 1 job", "free", "free", "refused", "CPU", "not a"]
    assert [sign in text for sign, (_, text) in zip(signs, rows, strict=True)] == [True] * 8
    big, down = json.loads(as_json.wait().out)["hosts"]
    assert (big["host"], big["error"], len(big["gpus"])) == ("big", None, 4)
    assert "refused" in down["error"]
    box.run("status --hosts down", status=1)
    wait_until(lambda: not [each for each in box.survivors() if each.name() == "ssh"])


@pytest.mark.parametrize("hosts", ["-oProxyCommand=true", "a;b", "a b", ","])
def test_a_name_that_is_no_host_is_refused_before_ssh_runs(box, hosts):
    box.env["PATH"] = box.env["PATH"].partition(":")[0]
    assert "--hosts" in box.run("status", f"--hosts={hosts}", status=2).err
