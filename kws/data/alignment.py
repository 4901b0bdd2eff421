"""Word times from a CTC output."""

import numpy as np

from kws.data.augment import Samples
from kws.data.transcripts import Utterance, WordTimes
from kws.framing import FRAME_SECONDS
from kws.io.audio import SAMPLE_RATE
from kws.search.graph import build_graph
from kws.search.native import best_paths
from kws.search.paths import LogProbs

STEP_SECONDS = 0.01
LEAD_SECONDS = (0.08, 0.0)  # a word begins between this long before its first unit is emitted, and this long after
LONGEST_TAIL_SECONDS = 0.35  # CTC emits a unit early, and says nothing of how long it then lasts
TAIL_DROP_DB = 22


def word_times(utterance: Utterance, samples: Samples, log_probs: LogProbs) -> WordTimes | None:
    """Force-align the transcript, then move each edge to where the audio is quiet. None if it is too short to fit."""
    (path,) = best_paths([build_graph([[unit for word in utterance.units for unit in word]])], [log_probs])
    if not len(path.positions):
        return None
    unit_starts, unit_ends = (frames * round(FRAME_SECONDS / STEP_SECONDS) for frames in path.unit_frames())
    edges = np.cumsum([0, *map(len, utterance.units)])
    step = round(STEP_SECONDS * SAMPLE_RATE)
    power = np.pad(samples, (0, unit_ends[-1] * step + -len(samples) % step)).reshape(-1, step).var(axis=1)
    level = 10 * np.log10(np.convolve(power, np.ones(3) / 3, "same") + 1e-10)

    starts = []
    before, after = (round(seconds / STEP_SECONDS) for seconds in LEAD_SECONDS)
    for emitted, previous in zip(unit_starts[edges[:-1]], [0, *unit_starts[edges[1:-1] - 1]], strict=True):
        earliest = max(emitted - before, previous)
        starts.append(earliest + int(level[earliest : emitted + after + 1].argmin()))

    times = []
    for start, emitted, following in zip(starts, unit_ends[edges[1:] - 1], [*starts[1:], len(level)], strict=True):
        tail = level[emitted : emitted + round(LONGEST_TAIL_SECONDS / STEP_SECONDS)]
        faded = np.append(tail < level[start:emitted].max() - TAIL_DROP_DB, True)
        end = min(emitted + int(faded.argmax()), following, len(samples) / step)
        times.append((round(start * STEP_SECONDS, 2), round(end * STEP_SECONDS, 2)))
    return times if all(start < end for start, end in times) else None
