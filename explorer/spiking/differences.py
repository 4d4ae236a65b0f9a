"""A layer's firings from those of the layer before, passing on only the spikes that differ from a known pattern.

Each run takes whichever pattern is nearer: its usual one, in which every neuron does what it does at most steps,
or the clean run's at the same step. Under a held input most neurons never change, so the first is near at any
level of perturbation. A step starts afresh from its pattern's sums, in float64, so no error builds up.
"""

from typing import NamedTuple

import numpy as np

from explorer.spiking import bits
from explorer.spiking.compiled import kernel
from explorer.spiking.firing import LANES, Rule, advance, lane_biases, rule_of
from explorer.spiking.neurons import Neuron
from explorer.spiking.vectors import add_rows, aligned, filled, load, packed, store

_FEW = 256  # steps of all runs together, which do not pay for laying out the weights
_SPARSE = 0.2  # the share of a matrix product's rows below which adding them one by one is faster


class Plan(NamedTuple):
    """Each is samples × runs."""

    usual: np.ndarray  # × words
    follows: np.ndarray  # whether it starts from the clean run, which itself never does
    rows: np.ndarray  # of weights that it then adds, over all its steps


def plan(fired: np.ndarray, inputs: int) -> Plan | None:
    """For samples × runs × steps × words from so many neurons; or None if a matrix product would be faster."""
    if (steps := fired[..., 0].size) < _FEW:
        return None
    usual = bits.pack(bits.totals(fired, inputs) > fired.shape[2] // 2)
    own = bits.count(usual) + bits.distances(fired, usual[:, :, None]).sum(axis=2)
    from_clean = bits.distances(fired, fired[:, :1]).sum(axis=2)
    follows = from_clean <= own
    follows[:, 0] = False
    found = Plan(usual, follows, np.where(follows, from_clean, own))
    return found if found.rows.sum() < _SPARSE * steps * inputs else None


def panels(matrix: np.ndarray, low: int) -> np.ndarray:
    """Inputs × outputs as panels × (inputs + 1) × LANES, so that what one vector of neurons reads lies together.

    A row is what an input adds by firing in place of emitting `low`. The last is what arrives when none fires.
    """
    inputs, outputs = matrix.shape
    result = aligned((-(-outputs // LANES), inputs + 1, LANES), np.float64)
    for panel, at in zip(result, range(0, outputs, LANES), strict=True):
        panel[:-1, : outputs - at] = matrix[:, at : at + LANES]
    result[:, -1] = low * result.sum(axis=1)
    result[:, :-1] *= 1 - low
    return result


def pass_on(
    fired: np.ndarray, plan: Plan, weights: np.ndarray, bias: np.ndarray | float, width: int, neuron: Neuron
) -> np.ndarray:
    """The firings of `width` neurons that take `fired` through `panels` of weights."""
    steps, most = fired.shape[2], plan.rows.max()
    result = bits.zeros(fired.shape[:3], width)
    lists = np.empty(most, np.int64), np.empty(most), np.empty(steps + 1, np.int64)
    clean = aligned((len(weights) if plan.follows.any() else 0, steps, LANES), np.float64)
    halves = result.view(np.uint32)
    _pass_on(fired, plan.usual, plan.follows, weights, lane_biases(bias, width), rule_of(neuron), *lists, clean, halves)
    return result


@kernel
def _pass_on(
    fired: np.ndarray,
    usual: np.ndarray,
    follows: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    rule: Rule,
    rows: np.ndarray,
    signs: np.ndarray,
    ends: np.ndarray,
    clean: np.ndarray,
    result: np.ndarray,
) -> None:
    """List a run's rows, those of its usual pattern first, then take each vector of neurons through all the steps."""
    samples, runs, steps, words = fired.shape
    for sample in range(samples):
        for run in range(runs):
            following, count = follows[sample, run], 0
            for step in range(-1, steps):
                for word in range(words):
                    pattern = np.uint64(0) if following else usual[sample, run, word]
                    if step < 0:
                        own, known = pattern, np.uint64(0)
                    else:
                        own = fired[sample, run, step, word]
                        known = fired[sample, 0, step, word] if following else pattern
                    differing = own ^ known
                    while differing:
                        bit, place = bits.lowest(differing), np.uint64(count)
                        rows[place], signs[place] = (64 * word + bit) * LANES, 2 * (np.int64(own) >> bit & 1) - 1
                        count, differing = count + 1, differing & (differing - np.uint64(1))
                ends[step + 1] = count
            for part in range(len(weights)):
                at = part * weights.shape[1] * LANES
                silent = load(weights, at + (weights.shape[1] - 1) * LANES, LANES)
                start, potential = add_rows(silent, weights, at, rows, signs, 0, ends[0]), filled(0.0, LANES)
                for step in range(steps):
                    kept = (part * steps + step) * LANES
                    current = load(clean, kept, LANES) if following else start
                    current = add_rows(current, weights, at, rows, signs, ends[step], ends[step + 1])
                    if len(clean) and not run:
                        store(clean, kept, current)
                    potential = advance(potential, current + load(bias, part * LANES, LANES), rule, step > 0)
                    result[sample, run, step, part] = packed(potential >= rule[0])
