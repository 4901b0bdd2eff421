"""The compiled dictionaries are only ever a short cut."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kws.text.lookup import Lookup


class Dictionary:
    """A source file, and a count of the times that it was compiled."""

    def __init__(self, folder: Path) -> None:
        self.source = folder / "source.txt"
        self.source.write_text("one")
        self.cache = folder / "缓存 100%?"
        self.builds = 0

    def open(self) -> Lookup:
        return Lookup("test", [self.source], self._build)

    def _build(self) -> dict[str, str]:
        self.builds += 1
        return {"key": self.source.read_text(), **{str(n): str(-n) for n in range(2000)}}


@pytest.fixture
def dictionary(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Dictionary:
    dictionary = Dictionary(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(dictionary.cache))
    return dictionary


def test_compiled_once_and_again_when_the_source_changes(dictionary: Dictionary) -> None:
    assert [dictionary.open().get(key) for key in ("key", "key", "absent")] == ["one", "one", ""]
    assert dictionary.builds == 1
    dictionary.source.write_text("two")
    assert dictionary.open().get("key") == "two"


@pytest.mark.parametrize("size", [0, 50, 8192])
def test_truncated_cache_is_replaced(dictionary: Dictionary, size: int) -> None:
    dictionary.open()
    (stored,) = (dictionary.cache / "kws").iterdir()
    os.truncate(stored, size)
    assert dictionary.open().get("key") == dictionary.open().get("key") == "one"
    assert dictionary.builds == 2


def test_works_with_nowhere_to_write(dictionary: Dictionary) -> None:
    dictionary.cache.write_text("a file, so that not even root can make a folder here")
    assert dictionary.open().get("key") == "one"


def test_threads_share_a_dictionary(dictionary: Dictionary) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(dictionary.open().get, map(str, range(2000)))) == [str(-n) for n in range(2000)]
