"""Training batches. Each is a function of the seed and its step, so a resumed run sees what the first would have."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kws.data.augment import Augmented, Augmenter
from kws.data.crops import Crop, draw_crop
from kws.data.near_misses import Word
from kws.data.transcripts import Utterance
from kws.errors import InputError
from kws.framing import SCENES
from kws.model.features import EDGE_MELS, HOP_SAMPLES, MELS_PER_FRAME, WINDOW_SAMPLES
from kws.train.distributed import Team
from kws.train.prompts import PromptSampler
from kws.train.settings import TrainSettings

POOL_BATCHES = 24  # crops for this many batches are drawn together and sorted by length, to pad little
LONGEST_UNTIMED_SECONDS = 8
HOPS = (128, 136, 144, 152, 160, 160, 168, 176, 184)  # tempo from 0.8 to 1.15


class Batch(NamedTuple):
    """Padded tensors with the batch first."""

    samples: Tensor
    frames: Tensor
    targets: Tensor  # (batch, units, 3): the unit, whether it begins a word, whether it ends one
    target_lengths: Tensor
    prompts: Tensor
    prompt_lengths: Tensor
    scenes: Tensor
    hop: int = HOP_SAMPLES
    chunked: bool = False

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(part.to(device) if isinstance(part, Tensor) else part for part in self)


def collate(
    audio: Sequence[Augmented], said: Iterable[Sequence[Word]], prompts: Iterable[list[int]], hop: int = HOP_SAMPLES
) -> Batch:
    frames = [-(-len(samples) // (hop * MELS_PER_FRAME)) for samples, _ in audio]
    overhang = (EDGE_MELS - 1) * hop + WINDOW_SAMPLES
    padded = np.zeros((len(audio), max(frames) * MELS_PER_FRAME * hop + overhang), np.float32)
    for row, (samples, _) in zip(padded, audio, strict=True):
        row[overhang // 2 :][: len(samples)] = samples
    targets = [
        torch.tensor([(unit, at == 0, at == len(word) - 1) for word in words for at, unit in enumerate(word)])
        for words in said
    ]
    prompt_ids = [torch.tensor([0, *prompt]) for prompt in prompts]
    return Batch(
        torch.from_numpy(padded),
        torch.tensor(frames),
        pad_sequence(targets, batch_first=True),
        torch.tensor([len(target) for target in targets]),
        pad_sequence(prompt_ids, batch_first=True),
        torch.tensor([len(prompt) for prompt in prompt_ids]),
        torch.tensor([[float(scene in scenes) for scene in SCENES] for _, scenes in audio]),
        hop,
    )


class TrainingBatches(torch.utils.data.Dataset[Batch]):
    """Fresh crops, noise and prompts for every step, shared out among the team."""

    def __init__(self, utterances: Sequence[Utterance], augmenter: Augmenter, settings: TrainSettings, team: Team):
        self._augmenter, self._settings, self._team = augmenter, settings, team
        self._prompts = PromptSampler(utterances, settings.prompt_weights)
        self._sets: dict[str, list[Utterance]] = defaultdict(list)
        for utterance in utterances:
            if utterance.times is not None or utterance.cut.duration <= LONGEST_UNTIMED_SECONDS:
                self._sets[utterance.cut.data_set].append(utterance)
        self._ends = {name: np.cumsum([each.cut.duration for each in group]) for name, group in self._sets.items()}
        weights = settings.data_weights or {name: ends[-1] for name, ends in self._ends.items()}
        if not weights or set(weights) != set(self._sets):
            raise InputError(f"[train] data_weights must name the training sets with usable speech: {list(self._sets)}")
        self._shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        self._pool = lru_cache(maxsize=1)(self._draw_pool)

    def __getitem__(self, step: int) -> Batch:
        pool = self._pool(step // POOL_BATCHES)
        crops = pool[step % len(pool)]
        audio, said, prompts = [], [], []
        for index in range(self._team.rank % len(crops), len(crops), self._team.size):
            random = np.random.default_rng([self._settings.seed, 2, step, index])
            crop, speed = crops[index]
            samples, scenes = self._augmenter(crop.read(), speed, random)
            audio.append(Augmented(samples, scenes if random.random() < self._settings.scene_share else frozenset()))
            said.append(crop.units)
            prompts.append(self._prompts(crop.units, random))
        random = np.random.default_rng([self._settings.seed, 1, step])
        batch = collate(audio, said, prompts, int(random.choice(HOPS)))
        return batch._replace(chunked=random.random() < self._settings.chunked_share)

    def _draw_pool(self, number: int) -> list[list[tuple[Crop, float]]]:
        """Batches of (crop, speed) with about equal audio, in random order."""
        random = np.random.default_rng([self._settings.seed, 0, number])
        speeds, crops = self._augmenter.settings.speeds, []
        for name, share in self._shares.items():
            seconds, ends = share * POOL_BATCHES * self._settings.batch_seconds, self._ends[name]
            while seconds > 0:
                utterance = self._sets[name][np.searchsorted(ends, random.uniform(0, ends[-1]))]
                crop, speed = draw_crop(utterance, random), speeds[random.integers(len(speeds))]
                crops.append((crop, speed))
                seconds -= crop.seconds / speed
        crops.sort(key=lambda pair: pair[0].seconds / pair[1])
        starts = np.cumsum([0, *(crop.seconds / speed for crop, speed in crops)])
        batches = defaultdict(list)
        for pair, start in zip(crops, starts, strict=False):
            batches[int(start / starts[-1] * POOL_BATCHES)].append(pair)
        return [batches[index] for index in random.permutation(sorted(batches))]
