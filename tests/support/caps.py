"""Limits that the system enforces on the test's own process, for as long as a `with` block lasts."""

import math
import resource
import time
from contextlib import contextmanager

import psutil


@contextmanager
def _limit(kind, value):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@contextmanager
def capped(megabytes=400, seconds=2):
    """More memory than this is a `MemoryError`, and a hang ends the process. Time is the CPU's, which load spares."""
    start, room = time.process_time(), psutil.Process().memory_info().data + megabytes * 10**6
    with _limit(resource.RLIMIT_DATA, room), _limit(resource.RLIMIT_CPU, math.ceil(start + seconds + 30)):
        yield
    assert time.process_time() - start < seconds


def full_disk(size):
    """No file can grow beyond `size` bytes."""
    return _limit(resource.RLIMIT_FSIZE, size)
