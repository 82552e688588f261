"""One job on two machines: network namespaces with a cable between them, and nothing else."""

import os
import re
import signal

import psutil
import pytest

from pictures import write_colours
from questions import paragraphs, write_model, write_squad
from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

ADDRESSES = ("10.77.0.1", "10.77.0.2")
DDP = """
    import os, sys, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    model(torch.tensor([float(dist.get_rank())])).backward()
    print(f"rank {dist.get_rank()} on {os.uname().nodename}: {model.module.weight.grad.item()}")
    while sys.argv[1:] == ["forever"]:
        model(torch.ones(1)).backward()
    dist.barrier()
    # PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
    os._exit(0)
"""
# The gradient is the mean of the ranks' numbers.
TWO_RANKS = ["rank 0 on node0: 0.5", "rank 1 on node1: 0.5"]


class Node:
    def __init__(self, box, number, unshare):
        self.box = box
        script = f"hostname node{number}; ip link set lo up; echo up; exec sleep 600"
        holder = box.spawn([*unshare, "--net", "--uts", "sh", "-ec", script])
        holder.says("up")
        self.pid = holder.pid
        self.enter = ["nsenter", "-t", str(self.pid), "-U", "-n", "-u", "--preserve-credentials"]
        self.enter += ["env", f"INSPAN_LEASE_DIR={box.leases}{number}", "GLOO_SOCKET_IFNAME=cable"]

    def start(self, line):
        return self.box.spawn([*self.enter, "sh", "-ec", line])

    def run(self, line):
        return self.start(f"exec inspan run {line}")

    def is_free(self):
        return self.run("-g 4 --single --max-wait 0 true").wait(None).process.returncode == 0


@pytest.fixture
def nodes(box):
    box.env["PATH"] += ":/usr/sbin:/sbin"
    box.write("train.py", DDP)
    first = Node(box, 0, ["unshare", "--map-root-user"])
    second = Node(box, 1, [*first.enter, "unshare"])
    first.start(f"ip link add cable type veth peer name cable netns {second.pid}").wait()
    for node, address in zip((first, second), ADDRESSES, strict=True):
        node.start(f"ip address add {address}/24 dev cable; ip link set cable up").wait()
    return first, second


def flags(rank):
    return f"--nnodes 2 --node-rank {rank} --master-addr {ADDRESSES[0]}"


def results(*jobs):
    return sorted(line for job in jobs for line in job.wait().out.splitlines() if "on node" in line)


@pytest.mark.peer
def test_ddp_trains_over_two_nodes_of_two_ranks(nodes):
    jobs = [node.run(f"{flags(n)} --nproc-per-node 2 train.py") for n, node in enumerate(nodes)]
    assert results(*jobs) == [f"rank {rank} on node{rank // 2}: 1.5" for rank in range(4)]


@pytest.mark.peer
def test_the_same_rendezvous_line_works_on_both_nodes(nodes):
    line = f"--nnodes=2 --rdzv_backend=c10d --rdzv_endpoint={ADDRESSES[0]} train.py"
    assert results(nodes[1].run(line), nodes[0].run(line)) == TWO_RANKS


@pytest.mark.peer
def test_under_mpirun_only_the_address_is_needed(box, nodes):
    # In place of ssh. It starts in the user namespace that both nodes share.
    enter = " ".join(word for word in nodes[1].enter if word != "-U")
    agent = box.write("agent", f'#!/bin/sh\nshift; exec {enter} sh -c "$*"')
    hosts = f"--host {','.join(ADDRESSES)} --prtemca plm_ssh_agent {agent}"
    line = f"inspan run --master-addr {ADDRESSES[0]} train.py"
    job = nodes[0].start(f"mpirun --allow-run-as-root --bind-to none {hosts} {line}")
    assert results(job) == TWO_RANKS


@pytest.mark.peer
def test_lines_do_not_mix_where_each_node_has_one_rank(box, nodes):
    script = """
        printf "rank $RANK"; touch "begun$RANK"
        until [ -e begun0 ] && [ -e begun1 ]; do sleep 0.05; done
        sleep 0.5; echo " ends"
    """
    box.write("halves.sh", script)
    for job in [node.run(f"{flags(n)} sh halves.sh >> both") for n, node in enumerate(nodes)]:
        job.wait()
    assert sorted((box.folder / "both").read_text().splitlines()) == ["rank 0 ends", "rank 1 ends"]


@pytest.mark.peer
def test_in_an_srun_step_no_flag_is_needed(box, nodes):
    step = "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NODELIST=10.77.0.[1-2]"
    jobs = [n.start(f"{step} SLURM_PROCID={i} inspan run train.py") for i, n in enumerate(nodes)]
    assert results(*jobs) == TWO_RANKS


@pytest.mark.peer
@pytest.mark.parametrize(("dead", "unplugged"), [(0, False), (1, False), (0, True), (1, True)])
def test_when_a_node_dies_the_other_says_so_and_frees_its_devices(nodes, dead, unplugged):
    jobs = [n.run(f"{flags(i)} --node-timeout 4s train.py forever") for i, n in enumerate(nodes)]
    for job in jobs:
        job.says("on node")
    if unplugged:
        # As in a power cut, no connection is closed.
        nodes[dead].start("ip address flush dev cable").wait()
    jobs[dead].signal(signal.SIGKILL)
    survivor = jobs[1 - dead].wait(124 if unplugged else 1)
    cause = f"the node at {ADDRESSES[dead]} has not answered" if unplugged else "another node"
    assert f"error: {cause}" in survivor.err
    assert nodes[1 - dead].is_free()


@pytest.mark.peer
def test_a_node_that_is_only_slow_is_not_taken_for_dead(box, nodes):
    jobs = [n.run(f"{flags(i)} --node-timeout 3s train.py forever") for i, n in enumerate(nodes)]
    for job in jobs:
        job.says("on node")
    jobs[1].signal(signal.SIGTSTP)
    wait_until(lambda: psutil.Process(jobs[1].pid).status() == psutil.STATUS_STOPPED)
    box.run("run --time-limit 8s sleep 600", status=124)
    assert jobs[0].process.poll() is None


@pytest.mark.peer
@pytest.mark.parametrize(
    ("rank", "cause"), [(0, "of 2 ranks joined"), (1, "node 0 did not answer")]
)
def test_joining_has_a_deadline(nodes, rank, cause):
    job = nodes[rank].run(f"{flags(rank)} --join-timeout 5s train.py").wait(124)
    assert cause in job.err
    assert nodes[rank].is_free()


def mpirun_on_both(box, nodes, line, first_slots=2):
    """Ranks on the first node and one on the second, which mpirun reaches as if by ssh."""
    box.write("ssh", f'#!/bin/sh\nshift\nexec nsenter -t {nodes[1].pid} -n -u sh -c "$*"\n')
    options = f"--allow-run-as-root --host {ADDRESSES[0]}:{first_slots},{ADDRESSES[1]}:1"
    options += " --bind-to none"
    options += f" --prtemca plm_ssh_agent {box.folder}/ssh --mca pml ob1 --mca btl tcp,self"
    return nodes[0].start(f"export OMP_NUM_THREADS=1; exec mpirun {options} {line}")


@pytest.mark.peer
def test_the_training_librarys_suites_hold_over_mpi(box, nodes):
    assert (
        mpirun_on_both(box, nodes, "training_tests hello").wait().out.count("of 3 on cpu by MPI: 3")
        == 3
    )
    suites = "training_tests --gtest_filter='Contract.*:Parallel.*:Data.*:Training.*'"
    suites += " --gtest_color=no"
    assert (
        len(re.findall(r"PASSED  \] [1-9]\d tests", mpirun_on_both(box, nodes, suites).wait().out))
        == 3
    )


@pytest.mark.peer
def test_a_frozen_mpi_rank_is_given_up_at_the_deadline(box, nodes):
    box.env["PLAY_TIMEOUT"] = "10"
    job = mpirun_on_both(box, nodes, "training_tests forever")
    job.says("ready 2")
    os.kill(int(re.findall(r"ready 2 (\d+)", job.out)[0]), signal.SIGSTOP)
    job.says("waited 10s for rank 2 in all_reduce")
    assert job.wait(None).process.returncode != 0


@pytest.mark.peer
def test_the_training_librarys_suites_hold_without_mpi(nodes):
    suites = "--gtest_filter='Contract.*:Parallel.*' --gtest_color=no"
    line = f"--cpu --nproc-per-node 2 training_tests {suites}"
    for job in [node.run(f"{flags(n)} {line}") for n, node in enumerate(nodes)]:
        assert len(re.findall(r"PASSED  \] [1-9]\d tests", job.wait().out)) == 2


@pytest.mark.peer
@pytest.mark.parametrize("dead", [0, 1])
def test_without_mpi_a_killed_node_is_named(box, nodes, dead):
    box.env["PLAY_TIMEOUT"] = "15"
    jobs = [node.run(f"{flags(n)} --cpu training_tests forever") for n, node in enumerate(nodes)]
    jobs[dead].says("ready")
    os.kill(int(jobs[dead].out.split()[2]), signal.SIGKILL)
    survivor = jobs[1 - dead].wait(1)
    assert f"lost a peer: rank {dead}" in survivor.err
    assert "another node failed or died" in survivor.err


@pytest.mark.peer
@pytest.mark.parametrize("recipe", ["images", pytest.param("squad", marks=pytest.mark.slow)])
def test_a_recipe_trains_over_two_nodes_as_on_one(box, nodes, recipe):
    if recipe == "images":
        write_colours(box.folder / "photos", 6)
        options = "photos --model cnn --size 16"
    else:
        write_model(box.folder / "model")
        write_squad(box.folder / "file.json", paragraphs(20))
        options = "--model model --train-file file.json --predict-file file.json"
    train = f"inspan train {recipe} {options} --cpu --epochs 2 --batch-size 8"
    nodes[0].start(f"{train} --nproc-per-node 2 --out one").wait()
    for job in [node.start(f"{train} {flags(n)} --out two") for n, node in enumerate(nodes)]:
        job.wait()
    placed = f"{train} --master-addr {ADDRESSES[0]} --out placed"
    mpirun_on_both(box, nodes, placed, first_slots=1).wait()
    one, *others = (box.folder / out / "model.safetensors" for out in ("one", "two", "placed"))
    assert all(other.read_bytes() == one.read_bytes() for other in others)
