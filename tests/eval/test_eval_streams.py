"""Matching detections to the occurrences in a long recording."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.eval.streams import Occurrence, ScoredStream, StreamSet
from kws.io.detections import Detection

TRUTH = StreamSet(["a", "b"], [Occurrence("a", 10, 12), Occurrence("a", 20, 22)], hours=0.5)


def found(keyword, end, score=0.9):
    return Detection(keyword, end - 1, end, score)


@pytest.mark.parametrize(
    ("detections", "hits", "false_alarms"),
    [
        ([], 0, 0),
        ([found("a", 10), found("a", 22.5)], 2, 0),
        ([found("a", 9.9), found("a", 12.6)], 0, 2),
        ([found("b", 11)], 0, 1),
        ([found("a", 11), found("a", 11.5)], 1, 1),
    ],
    ids=["nothing", "on the edges", "just outside", "other keyword", "repeat"],
)
def test_what_counts_as_a_hit(detections, hits, false_alarms):
    point = ScoredStream(TRUTH, detections).curve[-1]
    assert (point.hits, point.false_alarms, point.rate) == (hits, false_alarms, false_alarms)


def test_a_threshold_cannot_split_a_tie():
    scored = ScoredStream(TRUTH, [found("a", 11, 0.9), found("a", 21, 0.4), found("b", 50, 0.4)])
    assert (scored.at_rate(0.1).recall, scored.at_rate(0.1).threshold) == (0.5, 0.9)
    assert (scored.at_rate(1).recall, scored.at_rate(1).threshold) == (1, 0.4)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 6)), max_size=6),
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 4)), max_size=10),
)
def test_every_threshold_agrees_with_a_plain_search(spans, events):
    occurrences = [Occurrence("a", start, start + length) for start, length in spans]
    detections = [found("a", end, score) for end, score in events]
    scored = ScoredStream(StreamSet(["a"], occurrences, 1), detections)
    for threshold in range(1, 6):
        left = sorted(occurrences, key=lambda occurrence: occurrence.start)
        accepted = sorted((d for d in detections if d.score >= threshold), key=lambda d: -d.score)
        for detection in accepted:
            if covering := [o for o in left if o.start <= detection.end <= o.end + 0.5]:
                left.remove(covering[0])
        point = scored.at_threshold(threshold)
        assert (point.hits, point.hits + point.false_alarms) == (len(occurrences) - len(left), len(accepted))
