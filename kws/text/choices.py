"""Ranked alternatives, and the best few ways to pick one from each of a row of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import TypeVar

MAX_READINGS = 16

T = TypeVar("T")
# A cost and what it buys. 0 is the usual way to say something and 1 a common alternative; costs add along a keyword.
Choice = tuple[float, T]


def ranked(values: Iterable[T], step: float = 1.0) -> list[Choice[T]]:
    """Cost distinct values by their order."""
    return [(rank * step, value) for rank, value in enumerate(dict.fromkeys(values))]


def cheapest(choices: Iterable[Choice[T]], limit: int = MAX_READINGS) -> list[Choice[T]]:
    """The cheapest distinct values, in order; ties keep their given order."""
    costs: dict[T, float] = {}
    for cost, value in sorted(choices, key=itemgetter(0)):
        costs.setdefault(value, cost)
        if len(costs) == limit:
            break
    return [(cost, value) for value, cost in costs.items()]


def concatenate(
    slots: Iterable[Sequence[Choice[tuple[T, ...]]]], limit: int = MAX_READINGS
) -> list[Choice[tuple[T, ...]]]:
    """The cheapest ways to join one choice from each slot. Pruning at every slot keeps the work linear."""
    paths: list[Choice[tuple[T, ...]]] = [(0.0, ())]
    for slot in slots:
        paths = [(cost + extra, path + part) for cost, path in paths for extra, part in slot]
        if len(slot) > 1:
            paths = cheapest(paths, limit)
    return paths
