"""Stage 2: build the noise banks that training draws from, fix noisy dev and test cuts, and save some to listen to."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lhotse import MonoCut, Recording
from lhotse.utils import fastcopy

from kws.data.augment import Augmenter, AugmentSettings, Samples, read_span
from kws.data.draws import between, pick
from kws.data.manifests import SPLITS, read_cuts, write_cuts
from kws.data.noise_bank import make_noises
from kws.io.audio import write_wav
from kws.settings import read_settings
from kws.stages.arguments import parse_stage_arguments, run_stage

logger = logging.getLogger("kws.stages")

LISTENING_CUTS = 20


def save_cut(samples: Samples, path: Path) -> MonoCut:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(path, samples * np.float32(0.9 / max(float(np.abs(samples).max()), 1e-6)))
    return Recording.from_file(path).to_cut()


def build_noise_bank(manifests: Path, split: str, settings: AugmentSettings, out: Path) -> list[MonoCut]:
    """Test noise is used as it is. Other splits add babble from their own speakers, so nothing crosses a split."""
    recorded = read_cuts(manifests, f"noise_{split}")
    bank = [fastcopy(noise, custom={"kind": "recorded"}) for noise in recorded]
    speech = read_cuts(manifests, f"speech_{split}")
    if speech and not (split == "test" and recorded):
        to_vary, count = (recorded, settings.made_noises) if split == "train" else ([], 1 + settings.made_noises // 8)
        made = make_noises(to_vary, speech, read_cuts(manifests, "rooms"), count, random_for(split))
        for number, (kind, samples) in enumerate(made):
            cut = save_cut(samples, out / "noise" / split / f"{kind}_{number:03}.wav")
            bank.append(fastcopy(cut, custom={"kind": kind}))
    return bank


def random_for(split: str) -> np.random.Generator:
    return np.random.default_rng(SPLITS.index(split))


def fix_noisy_cuts(speech: list[MonoCut], augmenter: Augmenter, split: str, out: Path) -> Iterator[MonoCut]:
    random, by_set = random_for(split), defaultdict(list)
    for cut in speech:
        by_set[cut.data_set].append(cut)
    for name, cuts in by_set.items():
        for index in random.permutation(len(cuts))[: augmenter.settings.fixed_cuts]:
            snr = between(augmenter.settings.harsh_snr, random)
            samples = augmenter.add_noise(read_span(cuts[index]), snr, random)
            noisy = save_cut(samples, out / "noisy" / split / name / f"{index:06}.wav")
            supervisions = [fastcopy(cuts[index].supervisions[0], recording_id=noisy.recording_id)]
            custom = {"data_set": name, "snr": round(snr, 1)}
            yield fastcopy(noisy, id=cuts[index].id, supervisions=supervisions, custom=custom)


def save_examples(speech: list[MonoCut], augmenter: Augmenter, folder: Path) -> None:
    random, lines = random_for("train"), []
    for number in range(LISTENING_CUTS):
        cut = pick(speech, random)
        samples, _, scenes = augmenter(read_span(cut), float(random.choice(augmenter.settings.speeds)), random)
        name = "_".join([f"{number:02}", *sorted(scenes)])
        save_cut(samples, folder / f"{name}.wav")
        lines.append(f"{name} {cut.supervisions[0].text}\n")
    (folder / "text").write_text("".join(lines), encoding="utf-8")


def main() -> None:
    args = parse_stage_arguments(__doc__, "manifests")
    settings = read_settings(args.config, "augment", AugmentSettings)
    rooms = read_cuts(args.manifests, "rooms")
    write_cuts(rooms, args.out, "rooms")
    for split in SPLITS:
        speech = read_cuts(args.manifests, f"speech_{split}")
        noises = build_noise_bank(args.manifests, split, settings, args.out)
        write_cuts(noises, args.out, f"noise_{split}")
        logger.info("%s: %d utterances, %d noises", split, len(speech), len(noises))
        augmenter = Augmenter(settings, noises, rooms)
        if split == "train":
            write_cuts(speech, args.out, "speech_train")
            save_examples(speech, augmenter, args.out / "listen")
        else:
            write_cuts(fix_noisy_cuts(speech, augmenter, split, args.out), args.out, f"noisy_{split}")


if __name__ == "__main__":
    run_stage(main)
