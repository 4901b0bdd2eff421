"""Random choices that keep their Python types."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def pick(items: Sequence[Item], random: np.random.Generator) -> Item:
    return items[int(random.integers(len(items)))]


def between(limits: Sequence[float], random: np.random.Generator) -> float:
    low, high = limits
    return random.uniform(low, high)
