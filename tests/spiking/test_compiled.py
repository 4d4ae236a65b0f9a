import importlib
import sys

from explorer.spiking import compiled

KERNEL = """
from explorer.spiking.compiled import kernel
from toy.parts import scaled

@kernel
def apply(x):
    return scaled(x)
"""
PART = """
from explorer.spiking.compiled import inlined
from toy.constants import FACTOR

@inlined
def scaled(x):
    return FACTOR * x
"""


def test_a_kernel_is_cached_until_a_module_that_it_draws_on_changes(tmp_path, monkeypatch):
    (package := tmp_path / "toy").mkdir()
    (package / "loops.py").write_text(KERNEL)
    (package / "parts.py").write_text(PART)
    monkeypatch.syspath_prepend(tmp_path)

    def as_a_new_process():
        compiled._read.cache_clear()
        compiled._sources_digest.cache_clear()
        apply = importlib.import_module("toy.loops").apply
        found = apply(5), bool(apply.stats.cache_hits)
        for name in ("toy", "toy.loops", "toy.parts", "toy.constants"):
            del sys.modules[name]
        return found

    (package / "constants.py").write_text("FACTOR = 2\n")
    assert [as_a_new_process(), as_a_new_process()] == [(10, False), (10, True)]
    (package / "constants.py").write_text("FACTOR = 30\n")
    assert as_a_new_process() == (150, False)
