"""What **Open in** takes from one lab to another."""

from typing import Any

from explorer.experiment.lab import Lab
from explorer.labs.bases.boolean import BooleanSettings
from explorer.labs.bases.dense import DenseSettings

Handed = tuple[dict[str, Any], list[str]]
"""The target's settings, and notices of what could not be taken."""


def neuron_alone(target: type[Lab], s_max: int, hysteresis: float, beta: float = 1.0) -> Handed:
    """From a lab whose ST-BIF network is not dense."""
    neuron = {"model": "st-bif", "s_max": s_max, "hysteresis": hysteresis, "beta": beta}
    return neuron, [f"{target.__name__} takes dense networks, so only the neuron was taken."]


def carried(source: Lab, target: type[Lab]) -> Handed:
    """From a lab whose settings hold its neuron and its network."""
    shared = (
        BooleanSettings
        if isinstance(source, BooleanSettings) and issubclass(target, BooleanSettings)
        else DenseSettings
    )
    values = {name: value for name, value in source.values().items() if name in shared.settings()}
    if not isinstance(source, DenseSettings) and values["reset"] == "subtract":  # its default, which nobody chose
        values["reset"] = "auto"
    if getattr(source, "recurrence", 0) and "recurrence" not in values.keys() | source.ignored():
        return values, [f"{target.__name__} has no recurrent layers, so the recurrence was left behind."]
    return values, []
