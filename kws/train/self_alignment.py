"""Let a partly trained network time the words of a corpus that has no word times, so that it can train on crops."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kws.data.alignment import word_times
from kws.data.augment import read_span
from kws.data.transcripts import Utterance
from kws.io.files import write_text
from kws.model.network import Network
from kws.progress import Progress
from kws.train.distributed import Team
from kws.train.validation import plain_log_probs

SHORTEST_SECONDS = 1.5  # shorter utterances are crops already


def with_word_times(network: Network, utterances: Sequence[Utterance], cache: Path, team: Team) -> list[Utterance]:
    """Fill in missing times. They are kept in `cache`, so that a resumed run goes on with the same ones."""
    if not cache.exists():
        untimed = [each for each in utterances if each.times is None and each.cut.duration > SHORTEST_SECONDS]
        # In order of length, since oneDNN compiles kernels anew for each shape.
        untimed = sorted(untimed, key=lambda each: each.cut.duration)[team.rank :: team.size]
        progress, found = Progress("aligning", len(untimed)), {}
        for each in untimed:
            found[each.cut.id] = word_times(each, read_span(each.cut), plain_log_probs(network, each).numpy())
            progress.advance()
        shares = team.gather(found)
        if team.leads:
            write_text(cache, json.dumps({name: times for share in shares for name, times in share.items()}))
        team.wait()
    times = json.loads(cache.read_text(encoding="utf-8"))
    return [replace(each, times=times.get(each.cut.id, each.times)) for each in utterances]
