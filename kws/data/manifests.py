"""Store cuts so that a work directory can be moved: audio paths are kept relative to the manifest."""

import os
from collections.abc import Iterable
from pathlib import Path

from lhotse import CutSet, MonoCut
from lhotse.utils import fastcopy

SPLITS = ("train", "dev", "test")


def write_cuts(cuts: Iterable[MonoCut], directory: Path, name: str) -> None:
    def relative(cut: MonoCut) -> MonoCut:
        sources = [fastcopy(audio, source=os.path.relpath(audio.source, directory)) for audio in cut.recording.sources]
        return fastcopy(cut, recording=fastcopy(cut.recording, sources=sources))

    # Uncompressed, because gzip stamps the time into the file and later stages would see a change.
    CutSet.from_cuts(map(relative, cuts)).to_file(directory / f"{name}.jsonl")


def read_cuts(directory: Path, name: str) -> list[MonoCut]:
    cuts = CutSet.from_jsonl_lazy(directory / f"{name}.jsonl")
    return [cut.with_recording_path_prefix(directory) for cut in cuts]
