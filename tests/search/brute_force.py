"""Keyword scores from listing every labelling of the frames: the definition that the searches are held to."""

import re
from itertools import combinations_with_replacement, product

import numpy as np
from hypothesis import strategies as st

UNITS = 4  # blank and three others
FILLER = UNITS

readings = st.lists(st.integers(1, UNITS - 1), min_size=1, max_size=3).map(tuple)
keywords = st.lists(readings, min_size=1, max_size=3, unique=True)
outsides = st.sampled_from([0, FILLER])


@st.composite
def emissions(draw, most_frames=5):
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    return random.normal(-2, 2, (draw(st.integers(1, most_frames)), UNITS + 1)).astype(np.float32)


def best_score(reading, outside, scores):
    pattern = re.compile(f"{outside}*" + "0*".join(f"{unit}+" for unit in reading) + f"{outside}*")
    accepted = (
        labels
        for labels in product(sorted({0, outside, *reading}), repeat=len(scores))
        if pattern.fullmatch("".join(map(str, labels)))
    )
    return max((scores[range(len(scores)), labels].sum() for labels in accepted), default=-np.inf)


def total_likelihood(reading, outside, scores):
    """Summed over paths. Even steps are the gaps around units, and may be skipped."""
    labels = [outside, *(label for unit in reading for label in (unit, 0))]
    labels[-1] = outside
    return sum(
        np.exp(sum(float(scores[frame, labels[step]]) for frame, step in enumerate(steps)))
        for steps in combinations_with_replacement(range(len(labels)), len(scores))
        if set(range(1, len(labels), 2)) <= set(steps)
    )
