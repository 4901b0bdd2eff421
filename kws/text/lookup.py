"""Dictionaries that open at once: each is compiled on first use into an SQLite file in the user's cache directory."""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from kws.io.files import atomic_path


class Lookup:
    """A read-only map from text to text, made by `build` and made again when one of `sources` changes."""

    def __init__(self, name: str, sources: Iterable[Path], build: Callable[[], Mapping[str, str]]) -> None:
        filename = f"{name}-{_fingerprint(sources):08x}.sqlite"
        try:
            self._database = _open(_cache_directory() / filename)
        except (sqlite3.Error, OSError, RuntimeError):  # Not there yet, or damaged, or the user has no home.
            self._database = _compile(build())
            with suppress(sqlite3.Error, OSError, RuntimeError):  # With nowhere to keep it, serve it from memory.
                _store(self._database, _cache_directory() / filename)

    def get(self, key: str) -> str:
        """The key's value, or the empty string."""
        row = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return row[0] if row else ""


def _cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "kws"


def _fingerprint(sources: Iterable[Path]) -> int:
    """A checksum of the files' sizes and first 64 kB: all of our own files, and enough to tell releases apart."""
    checksum = 0
    for source in sources:
        with source.open("rb") as stream:
            checksum = zlib.crc32(b"%d %b" % (source.stat().st_size, stream.read(1 << 16)), checksum)
    return checksum


def _connect(uri: str) -> sqlite3.Connection:
    # Threads share the connection, and would trip over each other's cached statements.
    return sqlite3.connect(uri, uri=True, check_same_thread=False, cached_statements=0)


def _open(path: Path) -> sqlite3.Connection:
    # Immutable means no locks, so the file can be read in a read-only directory and after a fork.
    database = _connect(f"{path.as_uri()}?mode=ro&immutable=1")
    try:
        database.execute("SELECT max(key) FROM entries").fetchone()
    except sqlite3.Error:
        database.close()
        raise
    return database


def _compile(entries: Mapping[str, str]) -> sqlite3.Connection:
    database = _connect("file::memory:")
    with database:
        database.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
        database.executemany("INSERT INTO entries VALUES (?, ?)", sorted(entries.items()))
    return database


def _store(database: sqlite3.Connection, path: Path) -> None:
    with atomic_path(path) as draft, closing(sqlite3.connect(draft)) as copy:
        database.backup(copy)
