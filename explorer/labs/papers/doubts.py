"""The warnings of a figure's many runs, each said once."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

_SHARE = re.compile(r"(\d[\d.e+-]*%)")


def pooled(doubts: Mapping[str, Sequence[str]]) -> list[str]:
    """From each run's warnings. Those that differ only in a percentage become one, which gives each with its runs."""
    kinds: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run, own in doubts.items():
        for doubt in own:
            before, share, after, *_ = *_SHARE.split(doubt, maxsplit=1), "", ""
            kinds[before, after][share].append(run)
    sentences = []
    for (before, after), shares in kinds.items():
        named = {share: f"({', '.join(runs)})" for share, runs in shares.items()}
        if len(named) == 1:
            [(share, runs)] = named.items()
            sentences.append(f"{before}{share}{after} {runs}")
        else:
            sentences.append(before + ", ".join(f"{share} {runs}" for share, runs in named.items()) + after)
    return sentences
