"""Which job runs how, what its stand-in GPUs show, and what `inspan why` should find first."""

from collections.abc import Callable
from dataclasses import dataclass

HEAT, POWER_CAP = 0x20, 0x4


@dataclass(frozen=True)
class Gpu:
    utilization: int
    watts: int = 330
    mib: Callable[[float], int] = lambda _seconds: 9000
    reasons: int = 0
    clock: int = 1410
    rank: int | None = 0  # whose process it lists


@dataclass(frozen=True)
class Case:
    job: str
    expected: str | None
    ranks: int = 1
    gpus: tuple[Gpu, ...] = ()
    leased: int | None = None  # by default, all of those
    # The fault shows only in a stack or against a lease, which a job started plainly lacks.
    needs_inspan: bool = False

    @property
    def name(self) -> str:
        return f"{self.job}{f' x{self.ranks}' * (self.ranks > 1)}: {self.expected or 'healthy'}"


REAL = [
    *(
        Case(job, None)
        for job in (
            "plain",
            "no-workers",
            "workers",
            "short-epochs",
            "evaluation",
            "checkpoints",
            "pauses",
            "start-up",
        )
    ),
    Case("workers", None, ranks=2),
    Case("evaluation", None, ranks=2),
    Case("slow-decoding", "loader-cpu"),
    Case("slow-decoding-2", "loader-cpu"),
    Case("slow-decoding-forkserver", "loader-cpu"),
    Case("slow-server", "loader-io"),
    Case("slow-disk", "loader-io"),
    Case("slow-server-no-workers", "loader-io", needs_inspan=True),
    Case("slow-decoding-no-workers", "host-bound", needs_inspan=True),
    Case("many-threads", "oversubscribed"),
    Case("twice-the-threads", "oversubscribed"),
    Case("sum-of-losses", "memory-growth"),
    Case("sum-of-losses-quick-steps", "memory-growth"),
    Case("evaluation-with-graphs", "memory-growth"),
    Case("hang", "stalled"),
    Case("hang", "stalled", ranks=2),
    Case("hung-worker", "stalled"),
    Case("busy-rank", "straggler", ranks=2),
    Case("sleepy-rank", "straggler", ranks=2),
]

SIMULATED = [
    Case("workers", None, gpus=(Gpu(96),)),
    Case("checkpoints", None, gpus=(Gpu(98, 398, reasons=POWER_CAP, clock=1290),)),
    Case("plain", None, ranks=2, gpus=(Gpu(97), Gpu(94, rank=1))),
    Case("branches", "host-bound", gpus=(Gpu(25, 90),)),
    Case("slow-decoding-no-workers", "host-bound", gpus=(Gpu(8, 70),)),
    Case("slow-decoding", "loader-cpu", gpus=(Gpu(20, 110),)),
    Case("plain", "memory-growth", gpus=(Gpu(95, mib=lambda seconds: int(9000 + 60 * seconds)),)),
    Case("hang", "stalled", ranks=2, gpus=(Gpu(100, 85), Gpu(0, 60, rank=1))),
    Case("busy-rank", "straggler", ranks=2, gpus=(Gpu(100, 95), Gpu(35, 160, rank=1))),
    Case("plain", "imbalanced", gpus=(Gpu(92, mib=lambda _: 30000), Gpu(30, 120))),
    Case("plain", "idle-gpu", gpus=(Gpu(95), Gpu(0, 55, rank=None)), needs_inspan=True),
    Case("plain", "outside-lease", gpus=(Gpu(95), Gpu(95)), leased=1, needs_inspan=True),
    Case("plain", "throttled", gpus=(Gpu(99, 240, reasons=HEAT, clock=800),)),
]
