"""A saved or imported network as `weights`: opening it, and saying in a result what it brought."""

from dataclasses import replace

import xarray as xr

from explorer.results.variables import warnings_of
from explorer.sources import network_file
from explorer.sources.files import File
from explorer.spiking.ensemble import Ensemble
from explorer.spiking.network import Layer, Network


def open_network(file: File, dt: float, reset: str) -> Network:
    """A `reset` other than `auto` overrides the file's."""
    network = network_file.read_network(file, dt)
    if network.neuron.bipolar or network.input.pixels:
        raise ValueError(
            f"weights: {file.name} is a converted ST-BIF network, which the Video lab's model takes. Here a whole "
            "network must be LIF or sLIF; give dense ST-BIF layers as a state dict."
        )
    if not network.spiking:
        raise ValueError(f"weights: {file.name} has no spiking neurons.")
    if reset == "auto":
        return network
    nodes = tuple(
        replace(node, dynamics=node.dynamics._replace(rest=0.0)) if isinstance(node, Layer) and node.dynamics else node
        for node in network.nodes
    )
    return replace(network, nodes=nodes, neuron=replace(network.neuron, reset=reset))


def described(result: xr.Dataset, network: Network | None, readout: str | None = None) -> xr.Dataset:
    """With what a whole network brought in place of the settings, and what was assumed of it."""
    if network is None:
        return result
    doubts = [*network.notes, *warnings_of(result)]
    if readout == "spike" and not network.emits_spikes(network.output):
        doubts.append("The output does not spike, so a value above 0 is read as a spike. Readout class may suit it.")
    timed = {} if network.dt is None else {"dt": network.dt}
    return result.assign_attrs(
        timed, model=network.neuron.model, reset=network.neuron.reset, warnings="\n".join(doubts)
    )


def is_of_whole_network(result: xr.Dataset) -> bool:
    """Whether it was `described` so. In a sweep those attributes have become variables."""
    return "reset" in result.attrs or "reset" in result.data_vars or "reset_used" in result.data_vars


def noting_scale(ensemble: Ensemble, least: float, greatest: float) -> Ensemble:
    """A whole network was trained on some scale of input, such as counts of events, so a change of it is said."""
    if not ensemble.whole or -1 <= least <= greatest <= 1:
        return ensemble
    note = f"The inputs run from {least:g} to {greatest:g}, and were scaled to [{ensemble.neuron.low}, 1]."
    note += " Training scales a table by column and makes bits of pixels: for its networks, give its test-inputs.npy."
    return replace(ensemble, whole=replace(ensemble.whole, notes=(*ensemble.whole.notes, note)))
