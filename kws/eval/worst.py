"""Tables of the worst misses and false alarms, with players for their audio."""

import base64
import io
import logging

from kws.errors import InputError
from kws.eval.breakdown import ScoredTrials
from kws.eval.tabulate import Markup, Table
from kws.io.audio import write_wav
from kws.io.clips import ClipStore

MAX_EMBEDDED_SECONDS = 60.0

logger = logging.getLogger(__name__)


def error_tables(scored: ScoredTrials, count: int, clips: ClipStore | None = None) -> list[Table]:
    """Up to `count` errors of each class. Columns that would be empty are left out."""
    tables = []
    for title, label in (("Worst misses", 1), ("Worst false alarms", 0)):
        if not (errors := scored.worst(label, count)):
            continue
        trials = [trial for trial, _ in errors]
        text = {
            "Id": [trial.id for trial in trials],
            "Keyword": [trial.enroll_txt for trial in trials],
            "Said": [trial.query_txt for trial in trials],
            "Kind": ["" if label else trial.kind for trial in trials],
        }
        if clips is not None:
            text["Query"] = [_player(clips, trial.query_audio, required=True) for trial in trials]
            text["Enrolment"] = [
                _player(clips, trial.enroll_audio[0], required=False) if trial.enroll_audio else "" for trial in trials
            ]
        figures = {
            "SNR": ["" if trial.snr is None else f"{trial.snr:g}" for trial in trials],
            "Score": [f"{score:.4g}" for _, score in errors],
        }
        columns = {name: cells for name, cells in (text | figures).items() if any(cells)}
        rows = list(zip(*columns.values(), strict=True))
        tables.append(Table(title, list(columns), rows, text_columns=len(columns.keys() & text.keys())))
    return tables


def _player(clips: ClipStore, name: str, required: bool) -> str:
    """An audio element that holds the clip. One clip that cannot be had costs a warning, not the report."""
    try:
        if (member := clips.find(name)) is None:
            if required:
                raise InputError(f"{clips.path}: there is no {name}")
            return ""
        write_wav(wav := io.BytesIO(), clips.read(member, MAX_EMBEDDED_SECONDS))
    except InputError as error:
        logger.warning("left out of the report: %s", error)
        return "unavailable"
    return Markup(f'<audio controls src="data:audio/wav;base64,{base64.b64encode(wav.getvalue()).decode()}"></audio>')
