"""Keyword lists: one keyword a line, optionally followed by `| name=value` settings."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from kws.errors import InputError
from kws.io.tables import parse_number, read_lines, row_error

_SETTINGS = ("threshold", "reading", "audio")


@dataclass(frozen=True)
class KeywordEntry:
    """A keyword as typed, with its own settings. `row` is its line in a file, or 0."""

    text: str
    reading: str | None = None
    threshold: float | None = None
    recordings: tuple[Path, ...] = ()
    row: int = 0


def parse_keyword(line: str) -> KeywordEntry:
    """Parse `keyword | threshold=0.6 | reading=tiao2 gao1 | audio=a.wav | audio=b.wav`."""
    # A Chinese keyboard types the full-width bar and equals sign.
    text, *parts = (part.strip() for part in re.split("[|\uff5c]", line))
    if not text:
        raise InputError(f"{line.strip()!r} has no keyword")
    settings: dict[str, list[str]] = {name: [] for name in _SETTINGS}
    for part in filter(None, parts):
        name, *value = (side.strip() for side in re.split("[=\uff1d]", part, maxsplit=1))
        if name.lower() not in settings or not any(value):
            raise InputError(f"{text!r}: expected threshold=P, reading=PHONES or audio=FILE, not {part!r}")
        settings[name.lower()] += value
    for name in ("threshold", "reading"):
        if len(settings[name]) > 1:
            raise InputError(f"{text!r}: {name} is given twice")
    return KeywordEntry(
        text,
        reading=settings["reading"][0] if settings["reading"] else None,
        threshold=_parse_threshold(text, settings["threshold"][0]) if settings["threshold"] else None,
        recordings=tuple(Path(name.strip('"')).expanduser() for name in settings["audio"]),
    )


def read_keywords(path: Path, encoding: str | None = None) -> list[KeywordEntry]:
    """Read a keyword list. Blank lines, `#` comments and exact repeats are skipped; paths are relative to the file."""
    entries: dict[str, KeywordEntry] = {}
    for row, line in enumerate(read_lines(path, encoding), 1):
        if not (line := _unquote(line.strip())) or line.startswith("#"):
            continue
        try:
            entry = parse_keyword(line)
        except InputError as error:
            raise row_error(path, row, str(error)) from error
        entry = replace(entry, row=row, recordings=tuple(Path(path).parent / name for name in entry.recordings))
        earlier = entries.setdefault(entry.text, entry)
        if replace(earlier, row=row) != entry:
            raise row_error(path, row, f"{entry.text!r} is already in row {earlier.row}, with other settings")
    if not entries:
        raise InputError(f"{path}: there are no keywords in the file")
    return list(entries.values())


def _unquote(line: str) -> str:
    """Undo the quoting that a spreadsheet gives to a cell with a comma in it."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return quoted[1].replace('""', '"') if quoted else line


def _parse_threshold(keyword: str, text: str) -> float:
    threshold = parse_number(text)
    if threshold is None or not 0 <= threshold <= 1:
        raise InputError(f"{keyword!r}: threshold must be a number from 0 to 1, not {text!r}")
    return threshold
