"""Getting the first plot on screen soon.

The empty frame is sent first. While the browser loads that, the server imports what the first lab needs; and once
the visitor has something to read, the rest.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from threading import Thread, Timer
from typing import TYPE_CHECKING, Any

import panel as pn
from panel.io import handlers
from tornado.ioloop import IOLoop

from explorer import labs

if TYPE_CHECKING:
    from explorer.dashboard.frame import Frame

_PAUSE = 2.0  # seconds after the page has loaded, by when the browser has drawn it


def page() -> Any:
    """One visitor's page."""
    with _importing():
        from explorer.dashboard.frame import Frame

    frame = Frame()
    _stop_recording_imports()
    IOLoop.current().add_callback(_first_lab_loading)  # once the first visitor's recording has ended
    pn.state.onload(partial(_fill, frame))
    return frame.page


def _stop_recording_imports() -> None:
    """Panel lists what each page imports, for `--dev`, and fails it if another thread's import fails meanwhile."""
    if not pn.config.autoreload:
        handlers.record_modules = lambda **_: nullcontext()


def _fill(frame: "Frame") -> None:
    _first_lab_loading().join()  # two threads that import the same packages can each find the other's half made
    from explorer.dashboard.shell import Shell

    Shell(frame)
    _load_the_rest_soon()


@contextmanager
def _importing() -> Iterator[None]:
    """Imports make many objects and free none, so collecting during them only wastes a quarter of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@cache
def _first_lab_loading() -> Thread:
    (thread := Thread(target=_load_the_first_lab, daemon=True)).start()
    return thread


def _load_the_first_lab() -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)  # or the server would wait 5 ms for its turn at each piece of each script it sends
    try:
        with _importing():
            import explorer.dashboard.shell  # noqa: F401

            labs.Neuron().run()  # xarray imports more when it is first used
    finally:
        sys.setswitchinterval(usual)


@cache
def _load_the_rest_soon() -> None:
    timer = Timer(_PAUSE, _load_the_rest)
    timer.daemon = True
    timer.start()


def _load_the_rest() -> None:
    """Import the other labs and load or compile the commonest kernels."""
    labs.every()
    for lab in (
        labs.Network(),
        labs.Video(source="camera", size=8, frames=1),
        labs.Sensitivity(trials=1),
        labs.Spectrum(width=2),
    ):
        with suppress(RuntimeError):  # from a pool of threads, if the server is stopped meanwhile
            list(lab.results())
