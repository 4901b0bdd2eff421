"""Audio in the forms that people bring, and the broken files among them."""

import io
import struct
import subprocess
import sys
import tracemalloc
import types
from pathlib import Path
from unittest.mock import MagicMock

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.errors import InputError
from kws.io.audio import (
    SAMPLE_RATE,
    Resampler,
    find_audio,
    read_audio,
    resample,
    stream_audio,
    stream_microphone,
    write_wav,
)

FORMATS = ["wav", "flac", "ogg", "opus", "aiff", "mp3", "m4a"]
ENCODERS = {".mp3": "libmp3lame", ".m4a": "aac", ".opus": "libopus"}
COUNT_STDIN = """
import sys
from kws.io.audio import stream_stdin
for block in stream_stdin(int(sys.argv[1]) or None):
    print(len(block), flush=True)
"""


def sweep(rate=SAMPLE_RATE, seconds=1.0):
    time = np.arange(round(rate * seconds)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 300 * time) * time) * np.sin(np.pi * time / seconds)).astype(np.float32)


def save(path, samples, rate=SAMPLE_RATE):
    if path.suffix not in ENCODERS:
        soundfile.write(path, samples, rate)
        return path
    with av.open(str(path), "w") as container:
        stream = container.add_stream(ENCODERS[path.suffix], rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def wav_bytes(samples, declared_size=None):
    write_wav(file := io.BytesIO(), samples)
    wav = file.getvalue()
    return wav if declared_size is None else wav[:40] + struct.pack("<I", declared_size) + wav[44:]


def relative_error(samples, expected):
    return np.linalg.norm(samples[: len(expected)] - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize("rate", [8000, 16000, 44100, 96000])
def test_wav_of_any_width_and_rate(tmp_path, subtype, rate):
    soundfile.write(path := tmp_path / "小爱 同学.wav", sweep(rate), rate, subtype)
    samples = read_audio(path)
    assert (samples.dtype, samples.shape) == (np.float32, (SAMPLE_RATE,))
    assert relative_error(samples, sweep()) < 0.03


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_keeps_its_timing_from_path_bytes_and_stream(tmp_path, suffix):
    path = save(tmp_path / f"clip.{suffix}", sweep(48000), 48000)
    samples = read_audio(path)
    assert relative_error(samples, sweep()) < 0.15
    np.testing.assert_array_equal(read_audio(path.read_bytes(), path.name), samples)
    np.testing.assert_array_equal(np.concatenate(list(stream_audio(path))), samples)


@pytest.mark.parametrize(("gains", "level"), [((1, 1), 1), ((1, -1), 1), ((1, 0), 0.5), ((0, 1), 0.5)])
def test_stereo_never_cancels_the_speech(tmp_path, gains, level):
    samples = read_audio(save(tmp_path / "stereo.wav", np.outer(sweep(), gains)))
    assert relative_error(samples, level * sweep()) < 0.01


def test_a_call_keeps_the_talker_on_each_channel(tmp_path):
    first, second = np.r_[sweep(), 0 * sweep()], np.r_[0 * sweep(), 0.1 * sweep()]
    samples = read_audio(save(tmp_path / "call.wav", np.c_[first, second]))
    np.testing.assert_allclose(samples, (first + second) / 2, atol=1e-4)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("damage", ["empty", "text", "truncated"])
def test_broken_files_are_refused_by_name(tmp_path, suffix, damage):
    path = save(tmp_path / f"broken.{suffix}", np.random.default_rng(0).uniform(-0.3, 0.3, 64000).astype(np.float32))
    whole = path.read_bytes()
    path.write_bytes({"empty": b"", "text": b"not audio\n" * 50, "truncated": whole[: len(whole) * 2 // 3]}[damage])
    with pytest.raises(InputError, match=path.name):
        read_audio(path)


@pytest.mark.parametrize(("samples", "cause"), [([], "empty"), ([0.1, np.nan], "NaN"), ([np.inf], "infinite")])
def test_unusable_samples_are_refused(tmp_path, samples, cause):
    soundfile.write(path := tmp_path / "bad.wav", np.array(samples), SAMPLE_RATE, "FLOAT")
    with pytest.raises(InputError, match=f"bad.wav: .*{cause}"):
        read_audio(path)


def test_flac_without_a_length_says_so(tmp_path):
    flac = save(tmp_path / "piped.flac", sweep()).read_bytes()
    with pytest.raises(InputError, match="does not state its length"):
        read_audio(flac[:22] + bytes(4) + flac[26:], "piped.flac", max_seconds=60)


def test_a_playlist_is_not_followed(tmp_path):
    save(tmp_path / "other.mp3", sweep())
    (path := tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.mp3\n")
    with pytest.raises(InputError, match=r"list\.m4a"):
        read_audio(path)


def test_length_is_checked_before_decoding(tmp_path):
    soundfile.write(path := tmp_path / "long.wav", np.full(32000, np.nan), SAMPLE_RATE, "FLOAT")
    with pytest.raises(InputError, match="longer than the limit of 1 s"):
        read_audio(path, max_seconds=1)
    assert len(read_audio(wav_bytes(sweep()), max_seconds=1)) == SAMPLE_RATE


def test_a_saved_live_recording_is_not_taken_for_a_truncated_one():
    assert len(read_audio(wav_bytes(sweep(), declared_size=0x7FFFF000))) == SAMPLE_RATE


def test_streaming_holds_only_a_part_of_the_file(tmp_path):
    path = save(tmp_path / "long.wav", np.zeros(300 * SAMPLE_RATE, np.int16))
    tracemalloc.start()
    length = sum(map(len, stream_audio(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 300 * SAMPLE_RATE
    assert peak < length  # bytes, of the four a sample that the whole would take


@pytest.mark.parametrize("declared_size", [0, 0x7FFFF000, 0xFFFFFFFF, 32000, "raw"])
def test_standard_input_yields_audio_before_the_pipe_closes(declared_size):
    raw = declared_size == "raw"
    data = wav_bytes(sweep())[44:] if raw else wav_bytes(sweep(), declared_size)
    command = [sys.executable, "-c", COUNT_STDIN, "16000" if raw else "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(data[:1001])
        first = int(process.stdout.readline())
        rest, _ = process.communicate(data[1001:])
    assert process.returncode == 0
    assert first + sum(map(int, rest.split())) == SAMPLE_RATE


def test_raw_input_without_a_rate_says_what_to_do():
    done = subprocess.run([sys.executable, "-c", COUNT_STDIN, "0"], input=bytes(999), capture_output=True, check=False)
    assert b"InputError: standard input: not a WAV stream; for raw 16-bit PCM, state its sample rate" in done.stderr


def test_the_microphone_is_resampled_from_its_own_rate(monkeypatch):
    source = iter(sweep(48000).reshape(-1, 960, 1))
    device = MagicMock(samplerate=48000.0, read=lambda frames: (next(source), False))
    device.__enter__.return_value = device
    device.__exit__.return_value = False
    library = types.SimpleNamespace(InputStream=lambda **options: device, PortAudioError=RuntimeError)
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    blocks = stream_microphone()
    heard = np.concatenate([next(blocks) for _ in range(10)])
    assert relative_error(heard, sweep()[: len(heard)]) < 0.01


def test_the_microphone_names_its_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(InputError, match="needs the sounddevice package"):
        next(stream_microphone())


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.sampled_from([8000, 16000, 22050, 48000]), st.lists(st.integers(0, 4000), max_size=6))
def test_resampling_does_not_depend_on_the_blocks(rate, cuts):
    resampler, samples = Resampler(rate), sweep(rate, 0.5)
    blocks = [resampler.feed(block) for block in np.split(samples, sorted(cuts))]
    np.testing.assert_allclose(np.concatenate([*blocks, resampler.flush()]), resample(samples, rate), atol=1e-6)


def test_loud_samples_are_clipped_not_wrapped():
    np.testing.assert_allclose(read_audio(wav_bytes([1.5, -1.5, 0.25])), [1, -1, 0.25], atol=1e-4)


def test_folders_are_expanded_in_order(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    for name in ("b.WAV", "a/c.mp3", "._b.WAV", "notes.txt"):
        (tmp_path / name).touch()
    found = find_audio([tmp_path / "notes.txt", tmp_path])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == ["notes.txt", "a/c.mp3", "b.WAV"]
    with pytest.raises(InputError, match=r"absent\.wav: no such"):
        find_audio([Path("absent.wav")])
