"""Bring typed text to one form, and name what cannot be read."""

from __future__ import annotations

import re
import unicodedata

from kws.errors import InputError

_SPOKEN_PUNCTUATION = "#%&*@§¶‰‱"
_SILENT_SYMBOLS = "~|`─"
_PLAIN_FORMS = str.maketrans("’‘ʼ´−‐ɑɡ", "''''--ag")


class UnreadableError(InputError):
    """A character that has no reading."""

    def __init__(self, character: str, text: str = "") -> None:
        super().__init__(character, text)
        self.character, self.text = character, text

    def __str__(self) -> str:
        # Name the character as it was typed, not as it was normalized.
        typed = next((sign for sign in self.text if self.character in normalize(sign)), self.character)
        name = f"U+{ord(typed):04X} {unicodedata.name(typed, '')}".strip()
        return f"cannot read {typed!r} ({name}) in {self.text!r}: remove it, or write it as it is said"


def normalize(text: str) -> str:
    """Fold full-width forms and apostrophes, and remove invisible marks and the spaces that Chinese does not need."""
    text = unicodedata.normalize("NFKC", text.translate(_PLAIN_FORMS))
    words = "".join(sign for sign in text if not _is_invisible(sign)).split()
    return re.sub(r"(?<=.) (?=.)", _space_unless_in_chinese, " ".join(words))


def is_han(character: str) -> bool:
    """Whether this is a Chinese character."""
    return "\u3400" <= character <= "\u9fff" or character == "〇" or "\U00020000" <= character <= "\U000323af"


def is_silent(character: str) -> bool:
    """Whether this is a space, or punctuation that nobody says."""
    is_punctuation = unicodedata.category(character)[0] in "PZ" and character not in _SPOKEN_PUNCTUATION
    return is_punctuation or character in _SILENT_SYMBOLS


def _is_invisible(character: str) -> bool:
    """Zero-width spaces, direction marks and variation selectors, which come along with pasted text."""
    return unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"


def _space_unless_in_chinese(space: re.Match[str]) -> str:
    sides = space.string[space.start() - 1] + space.string[space.end()]
    return "" if any(map(is_han, sides)) and all(is_han(side) or side.isdigit() for side in sides) else " "
