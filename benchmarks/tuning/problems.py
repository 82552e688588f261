"""What the samplers are scored on: a space, a loss, and a score for the best point found."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, ...]


@dataclass(frozen=True)
class Dimension:
    """The unit interval, or the indices below `size`."""

    name: str
    kind: Literal["real", "index", "choice"]
    size: int = 0

    def expression(self) -> str:
        if self.kind == "choice":
            return f"{self.name}=choice({','.join(f'c{i}' for i in range(self.size))})"
        return f"{self.name}=" + (f"int(0,{self.size - 1})" if self.size else "uniform(0,1)")


@dataclass(frozen=True)
class Problem:
    name: str
    dimensions: Sequence[Dimension]
    loss: Callable[[Point], float]  # NaN where a trial fails
    score: Callable[[float], float]  # of a loss; positive, and lower is better
    noise: float = 0  # the deviation of a factor on each loss that the sampler sees


def sphere(x: Point) -> float:
    return sum(v * v for v in x)


def rosenbrock(x: Point) -> float:
    y = [4 * v + 1 for v in x]
    return sum(100 * (y[i + 1] - y[i] ** 2) ** 2 + (1 - y[i]) ** 2 for i in range(len(y) - 1))


def ackley(x: Point) -> float:
    y = [30 * v for v in x]
    ripple = sum(math.cos(2 * math.pi * v) for v in y) / len(y)
    return (
        20 + math.e - 20 * math.exp(-0.2 * math.sqrt(sphere(tuple(y)) / len(y))) - math.exp(ripple)
    )


def rastrigin(x: Point) -> float:
    return sum((10 * v) ** 2 + 10 - 10 * math.cos(20 * math.pi * v) for v in x)


def uneven(x: Point) -> float:
    """A few parameters matter most, and one side of each is steeper, as with a learning rate."""
    return sum(0.6**i * (math.exp(4 * v) - 1 - 4 * v) for i, v in enumerate(x))


def unit_cube(size: int) -> list[Dimension]:
    return [Dimension(f"x{i}", "real") for i in range(size)]


def shifted(function: Callable[[Point], float], size: int, seed: int, noise: float) -> Problem:
    """Each seed moves the optimum, whose loss is 0, so that no place in the cube is favoured."""
    rng = random.Random(f"{function.__name__} {size} {seed}")
    optimum = [rng.uniform(0.15, 0.85) for _ in range(size)]

    def loss(point: Point) -> float:
        return function(tuple(v - o for v, o in zip(point, optimum, strict=True)))

    typical = sorted(loss(tuple(rng.random() for _ in optimum)) for _ in range(101))[50]
    return Problem(
        f"{function.__name__}-{size}",
        unit_cube(size),
        loss,
        lambda value: max(100 * value / typical, 1e-3),
        noise,
    )


def functions(seed: int, noise: float = 0) -> list[Problem]:
    """Scored by the loss, in percent of a random point's."""
    sizes = [(rosenbrock, 2), (rastrigin, 4), (ackley, 6), (rosenbrock, 8), (uneven, 12)]
    return [shifted(function, size, seed, noise) for function, size in [*sizes, (sphere, 20)]]


def beside_a_cliff(seed: int) -> list[Problem]:
    """A third of the cube runs out of memory, and the optimum lies just outside that third."""
    rng = random.Random(seed)
    rest = [rng.uniform(0.15, 0.85) for _ in range(3)]
    corner = 2 - math.sqrt(2 / 3)
    cliffs: dict[str, tuple[Callable[[Point], bool], list[float]]] = {
        "batch": (lambda p: p[0] > 2 / 3, [0.65, 0.4, *rest]),
        "batch-and-width": (lambda p: p[0] + p[1] > corner, [corner - 0.52, 0.5, *rest]),
    }

    def problem(name: str, fails: Callable[[Point], bool], optimum: list[float]) -> Problem:
        def loss(point: Point) -> float:
            return math.nan if fails(point) else math.dist(point, optimum) ** 2

        return Problem(name, unit_cube(5), loss, lambda value: max(100 * value, 1e-3))

    return [problem(name, *cliff) for name, cliff in cliffs.items()]
