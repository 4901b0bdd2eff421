"""The metrics against their definitions."""

from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.eval.metrics import auc, bootstrap_interval, eer, expected_calibration_error

TIED_SCORES = st.lists(st.integers(0, 6), min_size=1, max_size=20)


@settings(derandomize=True, deadline=None, database=None)
@given(TIED_SCORES, TIED_SCORES)
def test_auc_is_the_share_of_pairs_in_the_right_order(positives, negatives):
    wins = [(p > n) + (p == n) / 2 for p in positives for n in negatives]
    assert auc([1] * len(positives) + [0] * len(negatives), positives + negatives) == pytest.approx(np.mean(wins))


@pytest.mark.parametrize(
    ("scores", "expected"), [([4, 3, 2, 1], 0), ([1, 2, 3, 4], 1), ([1, 1, 1, 1], 0.5), ([3, 2, 2, 1], 0.25)]
)
def test_eer_by_hand(scores, expected):
    assert eer([1, 1, 0, 0], scores) == pytest.approx(expected)


def test_calibration_error_by_hand():
    # The bin of 0.25 is right; the top bin, which includes 1, says 0.95 where the truth is 0.5.
    assert expected_calibration_error([1, 0, 0, 0, 1, 0], [0.25] * 4 + [0.9, 1]) == pytest.approx(0.45 * 2 / 6)


def test_the_interval_is_as_wide_as_the_spread_between_samples():
    random, labels = np.random.default_rng(0), np.repeat([1, 0], [200, 600])
    samples = labels + random.normal(size=(300, len(labels)))
    low, high = bootstrap_interval(labels, samples[0])
    assert low < NormalDist().cdf(0.5**0.5) < high
    assert high - low == pytest.approx(2 * 1.96 * np.std([auc(labels, scores) for scores in samples]), rel=0.25)


@pytest.mark.parametrize(("labels", "scores"), [([1, 1], [0, 1]), ([], []), ([1, 0], [np.nan, 1]), ([1, 0], [1])])
def test_undefined_input_is_refused(labels, scores):
    with pytest.raises(ValueError, match=r"both|NaN|each label"):
        auc(labels, scores)
