"""Embed and predict units through their parts, so that all five tones of a final share what is learned about it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kws.search.emissions import split_tone


def part_matrix(symbols: Sequence[str]) -> Tensor:
    """(units, parts) of 0 and 1. A toned final has two parts and every other unit one."""
    split = [(base, *(f"tone {tone}" for tone in tones)) for base, *tones in map(split_tone, symbols)]
    parts = sorted({part for own in split for part in own})
    return torch.tensor([[float(part in own) for part in parts] for own in split])


class UnitEmbedding(nn.Module):
    """The sum of the embeddings of a unit's parts."""

    parts: Tensor

    def __init__(self, symbols: Sequence[str], width: int) -> None:
        super().__init__()
        self.register_buffer("parts", part_matrix(symbols), persistent=False)
        self.table = nn.Parameter(torch.randn(self.parts.shape[1], width) * 0.3)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.parts @ self.table)


class Posteriors(NamedTuple):
    """A CTC output."""

    log_probs: Tensor  # (batch, frames, units)
    edges: Tensor  # (batch, frames, 2) logits that a unit emitted here begins its word, and that it ends it


class CtcHead(nn.Module):
    """Predicts units, and word edges, which tell "state" from the start of "statement"."""

    parts: Tensor

    def __init__(self, symbols: Sequence[str], width: int) -> None:
        super().__init__()
        self.register_buffer("parts", part_matrix(symbols), persistent=False)
        self.part_logits = nn.Linear(width, self.parts.shape[1])
        self.edge_logits = nn.Linear(width, 2)

    def forward(self, x: Tensor) -> Posteriors:
        with torch.autocast(x.device.type, enabled=False):
            x = x.float()
            return Posteriors((self.part_logits(x) @ self.parts.T).log_softmax(-1), self.edge_logits(x))
