"""Training in Horovod's manner: mpirun starts the ranks, and each takes the GPU of its local rank.

PyTorch's all-reduce stands in for Horovod's, so that it needs no other package.
"""

import os
import tempfile

import torch
import torch.distributed as dist

rank, ranks, local_rank = (
    int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE", "LOCAL_RANK")
)
on_gpu = torch.cuda.is_available()
if on_gpu:
    torch.cuda.set_device(local_rank)
    torch.set_default_device("cuda")
meeting = f"file://{tempfile.gettempdir()}/meeting-{os.getppid()}-{os.getenv('INSPAN_LEASE')}"
dist.init_process_group("nccl" if on_gpu else "gloo", meeting, rank=rank, world_size=ranks)

torch.manual_seed(rank)
weights = torch.zeros(8, requires_grad=True)
for _ in range(100):
    x = torch.randn(32, 8)
    loss = (x @ weights - x.sum(1)).square().mean()
    (gradient,) = torch.autograd.grad(loss, weights)
    dist.all_reduce(gradient)
    weights.data -= 0.05 * gradient / ranks
print(f"rank={rank} loss={loss.item():.6f}", flush=True)
dist.barrier()
# PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
os._exit(0)
