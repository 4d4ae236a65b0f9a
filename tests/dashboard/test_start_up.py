import subprocess
import sys

import pytest
from panel.io import handlers, reload

from explorer.dashboard import start_up

SCRIPT = """
import sys
from bokeh.model import DataModel
import explorer.dashboard.start_up, explorer.dashboard.frame
assert not {"xarray", "pandas", "numba"} & sys.modules.keys()
known = DataModel.__subclasses__()

import explorer.dashboard.shell
explorer.labs.Neuron().run()
assert not {"numba", "matplotlib", "av", "torch"} & sys.modules.keys()

import explorer.dashboard.composer
assert DataModel.__subclasses__() == known
"""


def test_the_frame_waits_for_no_lab_but_knows_every_component_and_the_first_lab_needs_no_kernel():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


def test_an_import_that_fails_in_another_thread_does_not_fail_a_page(monkeypatch):
    class TakesItBack:
        """Panel reads this between listing the new modules and looking each one up."""

        def __iter__(self):
            sys.modules.pop("half_imported", None)
            return iter(())

    def build_a_page():
        with handlers.record_modules(handler=None):
            monkeypatch.setitem(sys.modules, "half_imported", sys)

    monkeypatch.setattr(reload, "IGNORED_MODULES", TakesItBack())
    monkeypatch.setattr(handlers, "record_modules", reload.record_modules)
    with pytest.raises(KeyError):
        build_a_page()
    start_up._stop_recording_imports()
    build_a_page()
