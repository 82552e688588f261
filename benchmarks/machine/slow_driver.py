"""A search on 16 stand-in GPUs whose driver takes 50 ms for each query, beside an instant one."""

import json
import subprocess
import time
from collections.abc import Callable

from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.server import shared_server

GPUS = 16
IDEAL_SECONDS = 4


def run(settings: Settings) -> None:
    with shared_server(BUILD, GPUS) as server:
        file = server.folder / "gpus.json"

        def contender(milliseconds: int, seconds: float, gpus: int) -> Callable[[int], float]:
            trials = round(IDEAL_SECONDS / seconds) * GPUS // gpus
            search = f"inspan tune --new -n {trials} -g {gpus} --single --minimize x --json sh -c"
            command = [*search.split(), f"sleep {seconds}; echo x=$0", "uniform(0,1)"]

            def measure(_round: int) -> float:
                file.write_text(
                    json.dumps(json.loads(file.read_text()) | {"query_ms": milliseconds})
                )
                start = time.perf_counter()
                done = subprocess.run(
                    command,
                    env=server.environment,
                    cwd=settings.scratch,
                    capture_output=True,
                    check=True,
                )
                taken = time.perf_counter() - start
                states = [trial["state"] for trial in json.loads(done.stdout)["trials"]]
                check(states == ["COMPLETE"] * trials, "every trial completes")
                return taken

            return measure

        for seconds, gpus in ((2, 1), (1, 1), (0.5, 1), (1, 2)):
            print(f"Trials of {seconds} s with -g {gpus}", flush=True)
            contenders = {
                "  The trials alone": lambda _round: float(IDEAL_SECONDS),
                "  An instant driver": contender(0, seconds, gpus),
                "  50 ms a query": contender(50, seconds, gpus),
            }
            compare(contenders, 3, "a search")
