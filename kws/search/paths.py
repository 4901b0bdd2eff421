"""What a search returns, whichever engine ran it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kws.errors import InputError
from kws.search.graph import Graph

LogProbs = NDArray[np.float32]  # (frames, units)

ENGINES = ("native", "k2")


class BestPath(NamedTuple):
    """The best way through a keyword graph."""

    score: float  # log-likelihood; minus infinity if the audio has fewer frames than the keyword has units
    reading: int
    positions: NDArray[np.int32]  # (frames,): which unit of the reading each frame emits, or -1

    @classmethod
    def from_arcs(cls, graph: Graph, score: float, arcs: NDArray[np.int32]) -> "BestPath":
        """`arcs` has one index for each frame and then the final arc, or is empty if there is no path."""
        return cls(score, int(graph.readings[arcs].max(initial=0)), graph.positions[arcs[:-1]])

    def unit_frames(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each unit, its first frame and the frame after its last."""
        frames = np.flatnonzero(self.positions >= 0)
        changes = np.flatnonzero(np.diff(self.positions[frames], prepend=-1, append=-1))
        return frames[changes[:-1]], frames[changes[1:] - 1] + 1


Search = Callable[[Sequence[Graph], Sequence[LogProbs]], list[BestPath]]


def load_search(engine: str) -> Search:
    """The function that finds the best path of each graph through its own log-probabilities."""
    if engine not in ENGINES:
        raise InputError(f"unknown engine {engine!r}; choose from {', '.join(ENGINES)}")
    if engine == "native":
        from kws.search import native

        return native.best_paths
    try:
        from kws.search import k2_search
    except ImportError as error:
        raise InputError(f"the k2 engine cannot start ({error}); --engine native gives the same scores") from error
    return k2_search.best_paths
