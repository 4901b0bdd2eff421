"""What the readers of each language produce."""

from __future__ import annotations

from typing import NamedTuple

from kws.text.choices import Choice
from kws.text.phones import Phones


class Word(NamedTuple):
    """An English word or a Mandarin syllable in its dictionary tone; without phones, a pause."""

    text: str
    phones: Phones
    joined: bool = False  # Whether it continues the Mandarin word that the previous syllable is in.


PAUSE = Word("", ())

Slot = list[Choice[tuple[Word, ...]]]  # The ways to say one stretch of text, likeliest first.
