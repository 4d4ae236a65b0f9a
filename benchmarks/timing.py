"""Time and memory, measured and worded alike in every benchmark."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def timed(work, repeats=1):
    """The least of some timings, and the outcome."""
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        outcome = work()
        timings.append(time.perf_counter() - started)
    return min(timings), outcome


def peak_memory(function, *arguments):
    """The outcome of a top-level function in a fresh process, and that process's peak in bytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_peak, function, arguments).result()


def growth(small, large):
    """From (seconds, bytes) at some size, and at ten times that."""
    (seconds, peak), (more_seconds, higher_peak) = small, large
    return (
        f"{seconds:.3g} s and {peak / 1e9:.2f} GB, then {more_seconds:.3g} s and {higher_peak / 1e9:.2f} GB: "
        f"{more_seconds / seconds:.1f}× the time and {higher_peak / peak:.2f}× the memory"
    )


def _with_peak(function, arguments):
    """Linux's own record, since `getrusage` would count the peak of the process that started this one."""
    outcome = function(*arguments)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return outcome, int(status["VmHWM"].split()[0]) * 1024
