"""Finding and reading clips in zip files and folders."""

import io
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kws.errors import InputError
from kws.io import clips
from kws.io.audio import write_wav
from kws.io.clips import ClipStore


@pytest.fixture(params=["zip", "folder"])
def make_store(request, tmp_path):
    """Build a store whose nth member is n samples long."""

    def make(*names):
        with zipfile.ZipFile(archive := tmp_path / "wav.zip", "w", zipfile.ZIP_DEFLATED) as file:
            for length, name in enumerate(names, 1):
                write_wav(wav := io.BytesIO(), np.zeros(length))
                file.writestr(name, wav.getvalue())
            if request.param == "folder":
                file.extractall(tmp_path / "录音 1")
        return ClipStore(archive if request.param == "zip" else tmp_path / "录音 1")

    return make


def test_clips_are_found_under_any_folder_and_suffix(make_store):
    with make_store("dev/dev/wav/p.1_query.FLAC", "__MACOSX/wav/._p.1_query.wav", "wav/xp.1_query.wav") as store:
        assert store.find("p.1_query.wav") == store.find("p.1_query") == "dev/dev/wav/p.1_query.FLAC"
        assert store.find("p.1_enroll.wav") is None


def test_paths_tell_equal_names_apart(make_store):
    with make_store("top/甲/1.wav", "top/乙/1.wav", "top/乙/1.flac") as store:
        assert store.find(".\\甲\\1.wav") == "top/甲/1.wav"
        assert store.find("top/乙/1.flac") == "top/乙/1.flac"
        assert store.find("../top/甲/1.wav") is None
        with pytest.raises(InputError, match=r"1\.wav is ambiguous"):
            store.find("1.wav")


def test_threads_and_copies_get_the_right_clips(make_store):
    with make_store(*(f"wav/{n}.wav" for n in range(1, 101))) as store, ThreadPoolExecutor(8) as pool:
        lengths = pool.map(lambda n: len(store.read(store.find(f"{n}.wav"))), range(1, 101))
        assert list(lengths) == list(range(1, 101))
        with pickle.loads(pickle.dumps(store)) as copy:
            assert len(copy.read("wav/7.wav")) == 7


def test_an_oversized_member_is_refused(make_store, monkeypatch):
    monkeypatch.setattr(clips, "MAX_MEMBER_BYTES", 46)
    with make_store("small.wav", "large.wav") as store:
        assert len(store.read("small.wav")) == 1
        with pytest.raises(InputError, match=r"large\.wav: larger than the limit"):
            store.read("large.wav")


def test_damage_to_a_zip_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "wav.zip", "w") as file:
        file.writestr("a.wav", b"original")
    path.write_bytes(path.read_bytes().replace(b"original", b"modified"))
    with ClipStore(path) as store, pytest.raises(InputError, match=r"a\.wav: cannot be read"):
        store.read_bytes("a.wav")
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match=r"wav\.zip: neither a folder nor a complete zip"):
        ClipStore(path)
