"""Time us and the peers on the same work, and fail if the answers differ. Run by `make bench`.

Each library lives in a process of its own, and only one of them works at a time. A first, untimed
call pays for compilation. The ratio is the fastest peer's time over ours.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from . import long_series
from .estimates import Estimate, agree
from .report import duration, print_header, print_row
from .rows import ROWS, Job, Row
from .workload import Timed

ONE_CORE = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def _python(module: str) -> str:
    if module.startswith("ours") or module == "peer_scipy":
        return sys.executable
    return f".bench/{module.removeprefix('peer_')}/bin/python"


class Workers(ExitStack):
    """Processes that start when first needed, and end when their input is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[tuple[str, bool], subprocess.Popen[str]] = {}

    def run(
        self, job: Job, one_core: bool, seeds: Iterable[int], arguments: dict[str, Any]
    ) -> list[Timed]:
        if (job.module, one_core) not in self._processes:
            self._processes[job.module, one_core] = self._start(job.module, one_core)
        process = self._processes[job.module, one_core]
        print(json.dumps([job.function, list(seeds), arguments]), file=process.stdin, flush=True)
        if not (reply := process.stdout.readline()):
            sys.exit(f"{job.module}.{job.function} failed: see its error above.")
        return [Timed(*run) for run in json.loads(reply)]

    def _start(self, module: str, one_core: bool) -> subprocess.Popen[str]:
        command = [_python(module), "-m", "benchmarks.worker", module]
        environment = os.environ | (ONE_CORE if one_core else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return self.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))


def measure(row: Row, workers: Workers) -> dict[str, Estimate]:
    ours = Job("ours", row.module, row.ours)
    runs: dict[Job, list[Timed]] = {job: [] for job in [ours, *row.peers]}
    for job in runs:
        workers.run(job, row.one_core, [0], row.warm_up or row.arguments)
    for first in range(1, 1 + row.rounds * row.calls, row.calls):
        for job in runs:
            seeds = range(first, first + row.calls)
            runs[job] += workers.run(job, row.one_core, seeds, row.arguments)
    return {job.label: row.estimate(timings) for job, timings in runs.items()}


def main(only: str = "") -> None:
    rows = [
        row
        for row in ROWS
        if only.lower() in " ".join([row.work, *(peer.label for peer in row.peers)]).lower()
    ]
    has_long_series = only.lower() in long_series.TITLE.lower()
    if not rows and not has_long_series:
        sys.exit(f"No row's work or peer contains {only!r}.")
    faults = []
    if has_long_series:
        long_series.main()
    if not rows:
        return
    print_header("Work", "Ours", "Peer", "Its time", "Ratio", "Target", "Verdict")
    with Workers() as workers:
        for row in rows:
            peers = measure(row, workers)
            ours = peers.pop("ours")
            differences = [
                f"{row.work}: we get {ours.answer} ± {ours.standard_error}, "
                f"but {label} gets {peer.answer} ± {peer.standard_error}."
                for label, peer in peers.items()
                if not agree(ours, peer)
            ]
            faults += differences
            fastest = min(peers, key=lambda label: peers[label].seconds)
            ratio = peers[fastest].seconds / ours.seconds
            verdict = "met" if ratio >= row.target else "missed"
            print_row(
                row.work,
                duration(ours.seconds),
                fastest,
                duration(peers[fastest].seconds),
                f"{ratio:.2f}x",
                f"{round(row.target, 2):g}x",
                "**ANSWERS DIFFER**" if differences else verdict,
            )
    if faults:
        sys.exit("\n".join(["The answers differ by more than their errors allow.", *faults]))


if __name__ == "__main__":
    main(*sys.argv[1:])
