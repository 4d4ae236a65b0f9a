import subprocess
import sys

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
