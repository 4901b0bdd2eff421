"""Enrolments on disk: a safetensors file of recordings, with the rest as JSON in its header."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from kws.errors import InputError
from kws.io.files import atomic_path
from kws.runtime.acoustic import Floats

FORMAT = 1


class SavedKeyword(NamedTuple):
    """A keyword in terms that do not depend on a model's weights."""

    text: str
    readings: list[list[list[str]]]  # of words of unit symbols; none if the keyword is known from recordings alone
    threshold: float | None
    recordings: Sequence[Floats]


def write_saved_keywords(keywords: Sequence[SavedKeyword], path: Path) -> None:
    entries = [keyword._asdict() | {"recordings": len(keyword.recordings)} for keyword in keywords]
    recordings = {
        f"{index}/{number}": samples.copy()
        for index, keyword in enumerate(keywords)
        for number, samples in enumerate(keyword.recordings)
    }
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(recordings, {"enrollments": json.dumps({"format": FORMAT, "keywords": entries})}))


def read_saved_keywords(path: Path) -> list[SavedKeyword]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["enrollments"])
            if header["format"] > FORMAT:
                raise InputError(f"{path} has enrolment format {header['format']}; this version reads up to {FORMAT}")
            return [
                SavedKeyword(
                    **entry | {"recordings": [file.get_tensor(f"{index}/{n}") for n in range(entry["recordings"])]}
                )
                for index, entry in enumerate(header["keywords"])
            ]
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a file of enrolments, or is damaged ({error})") from error
