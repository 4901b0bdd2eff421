"""Keyword graphs as plain arrays, which k2 and the native search both walk.

A keyword's readings form a prefix tree. Each node has a state that emits its unit and a state that emits the blanks
after it. A unit may follow itself without a blank, as it does in training.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BLANK = 0
FILLER = -2  # matches whichever unit is likeliest in the frame
FINAL = -1  # k2's label for an arc into the final state
NO_READING = -1


class Graph(NamedTuple):
    """An acceptor in which every arc but the final ones consumes a frame. State 0 starts; the last state is final."""

    arcs: NDArray[np.int32]  # (arcs, 3): source, destination, label; sorted by source
    readings: NDArray[np.int32]  # (arcs,): on an arc that leaves the keyword, the reading that was completed
    positions: NDArray[np.int32]  # (arcs,): on an arc that emits a keyword unit, its index in the reading; else -1

    @property
    def states(self) -> int:
        return int(self.arcs[:, 1].max()) + 1


def build_graph(readings: Sequence[Sequence[int]], anywhere: bool = False) -> Graph:
    """Accept any of `readings`, with only blanks around it or, if `anywhere`, with any speech around it."""
    outside = FILLER if anywhere else BLANK
    arcs = {(0, 0, outside): (NO_READING, -1)}
    unit_states: dict[tuple[int, ...], int] = {}
    exits: dict[int, int] = {}
    for number, reading in enumerate(readings):
        sources = [0]
        for position, unit in enumerate(reading):
            state = unit_states.setdefault(tuple(reading[: position + 1]), 2 * len(unit_states) + 1)
            for source in sources:
                arcs[source, state, unit] = (NO_READING, position)
                if position:
                    arcs[source, sources[1], BLANK] = (NO_READING, -1)
            arcs[state, state, unit] = (NO_READING, position)
            sources = [state, state + 1]
        exits.setdefault(state, number)

    after = 2 * len(unit_states) + 1
    for state, number in exits.items():
        arcs[state, after, outside] = arcs[state, after + 1, FINAL] = (number, -1)
    arcs[after, after, outside] = arcs[after, after + 1, FINAL] = (NO_READING, -1)
    table = np.array(sorted((*arc, *marks) for arc, marks in arcs.items()), np.int32)
    return Graph(np.ascontiguousarray(table[:, :3]), table[:, 3].copy(), table[:, 4].copy())
