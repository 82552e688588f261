"""torchrun's command lines, scripts that start their own ranks, and frameworks."""

import os

import pytest

pytestmark = pytest.mark.usefixtures("gpus")

SHOW = """
    #!/usr/bin/env python
    import os, sys
    names = "RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK TORCHELASTIC_MAX_RESTARTS".split()
    os.write(1, f"{[os.environ[name] for name in names]} {sys.argv[1:]}\\n".encode())
"""
SUM = """
    import os, torch, torch.distributed as dist

    def work(rank):
        dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        total = torch.tensor(rank + 1)
        dist.all_reduce(total)
        os.write(1, f"sum {total} on {os.environ['CUDA_VISIBLE_DEVICES']}\\n".encode())
        dist.destroy_process_group()

    if "OMPI_COMM_WORLD_RANK" in os.environ:
        work(int(os.environ["OMPI_COMM_WORLD_RANK"]))
    elif __name__ == "__main__":
        torch.multiprocessing.spawn(work, nprocs=2)
"""


@pytest.mark.peer
@pytest.mark.parametrize(
    "line",
    [
        "--standalone --nnodes=1 --nproc_per_node=3 --max_restarts 2 show.py --nnodes 7 -m x",
        "--nnodes 1:1 --nproc-per-node 2 --rdzv_backend c10d --rdzv-endpoint 127.0.0.1:0 -m show a",
        "--nproc-per-node 2 --node_rank 0 --master_addr 127.0.0.1 --no_python ./show.py",
    ],
)
def test_a_torchrun_line_starts_the_same_ranks(box, line):
    box.write("show.py", SHOW)
    theirs = box.spawn(["torchrun", *line.split()]).wait().out
    assert sorted(box.run(f"run {line}").out.splitlines()) == sorted(theirs.splitlines()) != []


def test_master_port_is_the_ranks_port(box):
    assert box.run("run --master_port=29611 printenv MASTER_PORT").out == "29611\n"


def test_nproc_per_node_is_the_gpus_to_lease_but_may_exceed_the_cores(box):
    shown = box.run("run --nproc-per-node gpu printenv CUDA_VISIBLE_DEVICES").out
    assert shown == "0,1,2,3\n" * 4
    assert "cannot lease 5 GPUs" in box.run("run --nproc-per-node 5 true", status=125).err
    ranks = len(box.json("status --cpu --json")["gpus"]) + 3
    shown = box.run(f"run --cpu --nproc-per-node {ranks} printenv RANK").out
    assert sorted(map(int, shown.split())) == list(range(ranks))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--nnodes 1:4", "elastic ranges"),
        ("--nnodes 2 --master-addr 127.0.0.1 --max-restarts 1", "restarts across nodes"),
        ("--rdzv_backend etcd", "--rdzv-backend etcd is not supported"),
        ("--log_dir=logs", "torchrun's --log-dir is not supported"),
        ("--nnodes 2", "needs --master-addr"),
        ("--nnodes 2 --node-rank 2 --master-addr 127.0.0.1", "--node-rank must be from 0 to 1"),
        ("--single --nproc-per-node 2", "--single"),
    ],
)
def test_what_we_lack_is_refused_by_name(box, options, cause):
    assert cause in box.run(f"run {options} true", status=2).err


def test_a_plain_slurm_batch_script_is_one_node(box):
    batch = {"SLURM_PROCID": "0", "SLURM_NTASKS": "4", "SLURM_JOB_NODELIST": "gpu[1-4]"}
    assert box.run("run printenv WORLD_SIZE", env=batch).out == "1\n"


@pytest.mark.peer
@pytest.mark.parametrize(
    "line",
    ["--single sum.py", "mpirun --allow-run-as-root --oversubscribe -np 2 python sum.py"],
)
def test_a_command_that_starts_its_own_ranks_sees_all_its_gpus(box, line):
    box.write("sum.py", SUM)
    job = box.run(f"run -g 2 --devices 2-3 {line}")
    assert (job.out.count("sum 3 on 2,3\n"), "warning:" in job.err) == (2, False)


@pytest.mark.peer
def test_a_data_parallel_script_runs_once_with_all_its_gpus(box):
    box.write(
        "train.py",
        """
        import os, torch
        output = torch.nn.DataParallel(torch.nn.Linear(1, 3))(torch.ones(1))
        print(len(output), os.environ["CUDA_VISIBLE_DEVICES"], "RANK" in os.environ)
        """,
    )
    assert box.run("run -g 2 --single train.py").out == "3 0,1 False\n"


@pytest.mark.peer
@pytest.mark.slow
def test_an_accelerate_script_trains_one_model_on_two_ranks(box):
    box.write(
        "train.py",
        """
        import torch
        from accelerate import Accelerator

        accelerator = Accelerator(cpu=True)
        model = torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        loader = torch.utils.data.DataLoader(torch.linspace(0, 1, 16)[:, None], batch_size=2)
        model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(model(batch).square().mean())
            optimizer.step()
        print("result", accelerator.num_processes, len(loader), next(model.parameters()).item())
        """,
    )
    first, second = (x for x in box.run("run -g 2 train.py").out.splitlines() if "result" in x)
    assert (first, first.split()[1:3]) == (second, ["2", "4"])


@pytest.mark.peer
@pytest.mark.slow
def test_a_lightning_script_trains_one_model_and_starts_no_ranks_of_its_own(box):
    box.write(
        "train.py",
        """
        import lightning, torch

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                return self.layer(batch).square().mean()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        model = Model()
        trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1)
        trainer.fit(model, torch.utils.data.DataLoader(torch.rand(16, 1), batch_size=2))
        print("result", trainer.world_size, trainer.global_step, model.layer.weight.item())
        """,
    )
    output = box.run("run -g 2 train.py").out
    first, second = (x[x.index("result") :] for x in output.splitlines() if "result" in x)
    assert (first, first.split()[1:3]) == (second, ["2", "4"])


def test_two_agents_on_one_host_take_different_node_ranks(box):
    line = f"run --nnodes 2 --rdzv-endpoint localhost:{29100 + os.getpid() % 300} sh -c"
    jobs = [box.start(line, "echo $GROUP_RANK >> ranks; exec sleep 600") for _ in range(2)]
    assert sorted(box.pids("ranks", len(jobs))) == [0, 1]
