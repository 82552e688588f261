"""All-reduce of float32 between CPU ranks on one host, beside Gloo and Open MPI."""

from benchmarks.report import Settings
from benchmarks.training.ranks import OURS, PYTORCH, on_ranks, race

# Bytes, calls and ranks.
CASES = ((4 << 10, 2000, 2), (1 << 20, 600, 2), (25 << 20, 60, 2), (4 << 10, 200, 8))


def run(settings: Settings) -> None:
    for size, calls, ranks in CASES:
        work = f"all-reduce {size} {calls}"
        mpirun = f"mpirun --allow-run-as-root --oversubscribe --mca btl self,sm -np {ranks}"
        lines = {
            "Inspan": on_ranks(ranks, f"{OURS} {work}"),
            "Gloo": on_ranks(ranks, f"{PYTORCH} {work}"),
            "Open MPI": f"{mpirun} inspan-bench-mpi {work}",
        }
        race(settings, f"{size >> 10} KiB on {ranks} ranks", lines, 5 if ranks == 2 else 1)
