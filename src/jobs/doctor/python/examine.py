"""What `inspan doctor` asks of the user's Python. Each answer is one line of JSON after a mark."""

import json
import os
import sys
import warnings
from datetime import timedelta


def describe_torch() -> "dict[str, object]":
    try:
        import torch
        import torch.distributed as dist

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sees_gpus = torch.cuda.is_available()
        # Unlike torch.cuda.get_arch_list, this works without a usable GPU.
        flags = getattr(torch._C, "_cuda_getArchFlags", str)()
        return {
            "version": str(torch.__version__),
            "cuda": torch.version.cuda or "",
            "architectures": (flags or "").split(),
            "has_nccl": dist.is_available() and dist.is_nccl_available(),
            "sees_gpus": sees_gpus,
            "cuda_error": str(caught[0].message).partition("\n")[0] if caught else "",
        }
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}".partition("\n")[0]}


def all_reduce(backend: str) -> "dict[str, object]":
    import torch
    import torch.distributed as dist

    rank = int(os.environ["RANK"])
    device = torch.device("cuda", rank) if backend == "nccl" else torch.device("cpu")
    if backend == "nccl":
        torch.cuda.set_device(device)
    dist.init_process_group(backend, timeout=timedelta(seconds=60))
    values = torch.arange(1 << 20, dtype=torch.float32, device=device)
    total = values * (rank + 1)
    dist.all_reduce(total)
    if not torch.equal(total, values * 3):
        raise ArithmeticError("the all-reduce gave a wrong sum")
    dist.barrier()
    dist.destroy_process_group()
    return {"summed": True}


if __name__ == "__main__":
    answer = all_reduce(sys.argv[1]) if sys.argv[1:] else describe_torch()
    print("\ninspan-answer", json.dumps(answer), flush=True)
    # PyTorch aborts if one of its threads frees a tensor while Python shuts down.
    os._exit(0)
