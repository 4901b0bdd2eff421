"""Stage 1: turn Kaldi data directories, noises and room responses into validated Lhotse manifests."""

import logging
import random
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from lhotse import MonoCut
from lhotse.utils import fastcopy

from kws.data.kaldi import decode_recording, import_kaldi_directory
from kws.data.manifests import SPLITS, write_cuts
from kws.errors import InputError
from kws.io.audio import find_audio
from kws.settings import read_settings
from kws.stages.arguments import parse_stage_arguments, run_stage

logger = logging.getLogger("kws.stages")


@dataclass(frozen=True)
class CorpusSettings:
    """The `[corpus]` table. Directories are named relative to the corpus directory."""

    train: list[str] = field(default_factory=lambda: ["train"])
    dev: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    dev_speakers: dict[str, int] = field(default_factory=dict)  # how many of a training set's speakers move to dev
    train_noise: str = "noise/train"
    test_noise: str = "noise/test"
    dev_noises: list[str] = field(default_factory=list)  # training noises that move to dev, named without suffix
    rooms: str = "rir"
    allow_pipes: bool = False  # whether commands in wav.scp may run


def import_speech(corpus: Path, name: str, out: Path, pool: Executor, allow_pipes: bool) -> list[MonoCut]:
    """One cut for each utterance, marked with the data set that it came from."""
    recordings, supervisions = import_kaldi_directory(corpus / name, out / "audio" / name, pool, allow_pipes)
    by_id = {recording.id: recording for recording in recordings}
    cuts = []
    for segment in supervisions:
        words = [word.with_offset(-segment.start) for word in (segment.alignment or {}).get("word", [])]
        within_cut = fastcopy(segment, start=0.0, alignment={"word": words} if words else None)
        recording = by_id[segment.recording_id]
        cut = MonoCut(segment.id, segment.start, segment.duration, 0, [within_cut], recording=recording)
        cuts.append(fastcopy(cut, custom={"data_set": name}))
    logger.info("%s: %d utterances, %.2f h", name, len(cuts), sum(cut.duration for cut in cuts) / 3600)
    return cuts


def import_sounds(corpus: Path, name: str, out: Path, pool: Executor) -> list[MonoCut]:
    """One cut for each audio file under a folder, which a corpus need not have."""
    paths = find_audio([corpus / name]) if (corpus / name).is_dir() else []

    def decode(number: int, path: Path) -> MonoCut:
        return decode_recording(path.stem, path, out / "audio" / name / f"{number:06}.wav").to_cut()

    logger.info("%s: %d files", name, len(paths))
    return list(pool.map(decode, range(len(paths)), paths))


def speakers_of(cuts: list[MonoCut]) -> set[str]:
    return {cut.supervisions[0].speaker for cut in cuts}


def hold_out_speakers(speech: dict[str, list[MonoCut]], counts: dict[str, int]) -> None:
    for name, count in counts.items():
        speakers = sorted(speakers_of([cut for cut in speech["train"] if cut.data_set == name]))
        if count >= len(speakers):
            raise InputError(f"[corpus] dev_speakers takes {count} from {name}, which trains on {len(speakers)}")
        held = set(random.Random(0).sample(speakers, count))
        speech["dev"] += [cut for cut in speech["train"] if cut.supervisions[0].speaker in held]
        speech["train"] = [cut for cut in speech["train"] if cut.supervisions[0].speaker not in held]


def main() -> None:
    args = parse_stage_arguments(__doc__, "corpus")
    settings = read_settings(args.config, "corpus", CorpusSettings)
    speech: dict[str, list[MonoCut]] = {split: [] for split in SPLITS}
    with ThreadPoolExecutor(args.nj) as pool:
        for split in SPLITS:
            for name in getattr(settings, split):
                speech[split] += import_speech(args.corpus, name, args.out, pool, settings.allow_pipes)
        noises, test_noises, rooms = (
            import_sounds(args.corpus, name, args.out, pool)
            for name in (settings.train_noise, settings.test_noise, settings.rooms)
        )

    hold_out_speakers(speech, settings.dev_speakers)
    if not speech["dev"]:
        raise InputError(f"{args.config}: [corpus] gives no dev speech; set dev or dev_speakers")
    for first, second in combinations(SPLITS, 2):
        if shared := speakers_of(speech[first]) & speakers_of(speech[second]):
            raise InputError(f"speaker {min(shared)} is in both {first} and {second}, which would flatter the results")
    if unknown := set(settings.dev_noises) - {cut.id for cut in noises}:
        raise InputError(f"[corpus] dev_noises names {min(unknown)}, which is not in {settings.train_noise}")

    for split in SPLITS:
        write_cuts(speech[split], args.out, f"speech_{split}")
    write_cuts((cut for cut in noises if cut.id not in settings.dev_noises), args.out, "noise_train")
    write_cuts((cut for cut in noises if cut.id in settings.dev_noises), args.out, "noise_dev")
    write_cuts(test_noises, args.out, "noise_test")
    write_cuts(rooms, args.out, "rooms")


if __name__ == "__main__":
    run_stage(main)
