"""Turn a Kaldi data directory into Lhotse manifests over decoded audio.

Lhotse's own importer runs every pipe in `wav.scp`, resolves paths against the current directory and ignores word
times, so the tables are read here.
"""

import subprocess
from collections import defaultdict
from concurrent.futures import Executor
from pathlib import Path

import soundfile
from lhotse import Recording, RecordingSet, SupervisionSegment, SupervisionSet, validate_recordings_and_supervisions
from lhotse.supervision import AlignmentItem

from kws.errors import InputError
from kws.io.audio import SAMPLE_RATE, read_audio, stream_audio
from kws.io.tables import read_lines

OVERRUN_SECONDS = 0.1  # segment times are rounded, and codecs trim a few frames


def read_kaldi_table(path: Path) -> dict[str, str]:
    """Map the first field of each line to the rest of the line."""
    table: dict[str, str] = {}
    for row, line in enumerate(read_lines(path), 1):
        if line.strip():
            key, *rest = line.split(maxsplit=1)
            if key in table:
                raise InputError(f"{path}, row {row}: {key} is listed twice")
            table[key] = "".join(rest).strip()
    return table


def read_word_times(path: Path) -> dict[str, list[AlignmentItem]]:
    """Read a CTM file whose times run from the start of each utterance."""
    words = defaultdict(list)
    for row, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                utterance, _, start, duration, word = line.split()[:5]
                words[utterance].append(AlignmentItem(word, float(start), float(duration)))
            except ValueError as error:
                raise InputError(f"{path}, row {row}: expected utterance, channel, start, duration, word") from error
    return words


def decode_recording(recording_id: str, source: Path | bytes, wav: Path) -> Recording:
    """Decode once to 16 kHz WAV, so that training can seek to any word cheaply."""
    wav.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(wav, "w", SAMPLE_RATE, 1, "PCM_16") as file:
        for block in stream_audio(source) if isinstance(source, Path) else [read_audio(source, recording_id)]:
            file.write(block.clip(-1, 1))
    return Recording.from_file(wav, recording_id)


def import_kaldi_directory(
    directory: Path, audio_dir: Path, pool: Executor, allow_pipes: bool
) -> tuple[RecordingSet, SupervisionSet]:
    """Decode the directory's audio into `audio_dir` and return validated manifests."""
    for name in ("wav.scp", "text", "utt2spk"):
        if not (directory / name).is_file():
            raise InputError(f"{directory} is not a Kaldi data directory: it has no {name}")
    sources = read_kaldi_table(directory / "wav.scp")

    def decode(number: int, recording_id: str) -> Recording:
        source = _open_source(directory, recording_id, sources[recording_id], allow_pipes)
        return decode_recording(recording_id, source, audio_dir / f"{number:06}.wav")

    recordings = RecordingSet.from_recordings(pool.map(decode, range(len(sources)), sources))
    supervisions = _read_supervisions(directory, {recording.id: recording.duration for recording in recordings})
    validate_recordings_and_supervisions(recordings, supervisions)
    return recordings, supervisions


def _open_source(directory: Path, recording_id: str, entry: str, allow_pipes: bool) -> Path | bytes:
    if not entry.endswith("|"):
        return directory / entry
    where = f"{directory / 'wav.scp'}: {recording_id}"
    if not allow_pipes:
        raise InputError(f"{where} is a command; if you trust it, set allow_pipes = true under [corpus]")
    piped = subprocess.run(entry[:-1], shell=True, cwd=directory, stdout=subprocess.PIPE, check=False)
    if piped.returncode:
        raise InputError(f"{where}: the command exited with status {piped.returncode}")
    return piped.stdout


def _read_supervisions(directory: Path, durations: dict[str, float]) -> SupervisionSet:
    texts, speakers = read_kaldi_table(directory / "text"), read_kaldi_table(directory / "utt2spk")
    word_times = read_word_times(directory / "words.ctm") if (directory / "words.ctm").exists() else {}
    if (directory / "segments").exists():
        segments = read_kaldi_table(directory / "segments")
    else:
        segments = {recording_id: f"{recording_id} 0 -1" for recording_id in durations}

    supervisions = []
    for utterance, segment in segments.items():
        for name, table in (("text", texts), ("utt2spk", speakers)):
            if utterance not in table:
                raise InputError(f"{directory / name}: no line for utterance {utterance}")
        recording_id, start, end = _parse_segment(f"{directory / 'segments'}: {utterance}", segment, durations)
        words = [word.with_offset(start) for word in word_times.get(utterance, [])]
        supervisions.append(
            SupervisionSegment(
                id=f"{directory.name}/{utterance}",
                recording_id=recording_id,
                start=start,
                duration=round(end - start, 6),
                text=texts[utterance],
                speaker=speakers[utterance],
                alignment={"word": words} if words else None,
            )
        )
    return SupervisionSet.from_segments(supervisions)


def _parse_segment(where: str, segment: str, durations: dict[str, float]) -> tuple[str, float, float]:
    try:
        recording_id, start_text, end_text = segment.split()
        start, end = float(start_text), float(end_text)
    except ValueError as error:
        raise InputError(f"{where}: expected a recording, a start and an end") from error
    if recording_id not in durations:
        raise InputError(f"{where}: recording {recording_id} is not in wav.scp")
    duration = durations[recording_id]
    end = duration if end == -1 else end  # Kaldi's way of saying "to the end"
    if not 0 <= start < min(end, duration) or end > duration + OVERRUN_SECONDS:
        raise InputError(f"{where}: {start}..{end} s does not lie within its {duration:.2f} s recording")
    return recording_id, start, min(end, duration)
