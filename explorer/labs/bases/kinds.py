"""Two more ways to declare a setting."""

from copy import copy
from typing import Any

import numpy as np

from explorer.experiment.lab import Lab
from explorer.experiment.settings import Number, Numbers, Setting


def like(lab: type[Lab], name: str, default: Any = ..., **changes: Any) -> Setting:
    """Another lab's setting, with another default or other attributes."""
    setting = copy(lab.setting(name))
    changes |= {"name": None, "owner": None, "default": setting.default if default is ... else default}
    for attribute, value in changes.items():
        object.__setattr__(setting, attribute, value)  # Param guards the name of a setting that has a class
    return setting


class Sides(Numbers):
    """A shape, whose numbers may repeat."""

    __slots__ = ()

    def check(self, value: Any) -> Any:
        super().check(value)
        return [Number.check(self, side) for side in np.atleast_1d(np.asarray(value, object))]
