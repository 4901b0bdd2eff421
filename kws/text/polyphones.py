"""Choose among a lone character's readings by its neighbours, with the rules in `data/polyphones.txt`."""

from __future__ import annotations

import re
from functools import cache

from kws.text.sources import DATA, read_rows

_REACH = 12  # Characters of context on each side.


def preferred_syllables(text: str, position: int) -> list[str]:
    """The syllables that the rules give the character at this position, likeliest first."""
    context = f"{text[max(position - _REACH, 0) : position]}\0{text[position + 1 : position + 1 + _REACH]}"
    return [syllable for syllable, pattern in _rules().get(text[position], ()) if re.search(pattern, context)]


@cache
def _rules() -> dict[str, list[tuple[str, str]]]:
    """Each character's syllables and patterns. A NUL, which no readable text holds, marks the character itself."""
    classes: dict[str, list[str]] = {}
    rules: dict[str, list[tuple[str, str]]] = {}

    def expand(pattern: str) -> str:
        return re.sub(r"<\w+>", lambda name: f"(?:{'|'.join(classes[name[0]])})", pattern).replace("_", "\0")

    for head, field, *context in read_rows(DATA / "polyphones.txt"):
        if head.startswith("<"):
            classes.setdefault(head, []).append(expand(field))
        else:
            rules.setdefault(head, []).append((field, expand("".join(context))))
    return rules
