"""Read one table of a recipe's settings file into the dataclass that documents it."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kws.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")


def read_settings(path: Path, table: str, kind: type[Settings]) -> Settings:
    """Return `[table]` as a `kind`. A misspelt key is an error, since it would silently keep its default."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")).get(table, {})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from error
    known = [field.name for field in fields(kind)]
    defaults = kind()
    for key, value in values.items():
        if key not in known:
            raise InputError(f"{path}: [{table}] has no setting {key!r}; it has {', '.join(known)}")
        expected = type(getattr(defaults, key))
        if type(value) is not expected and (expected, type(value)) != (float, int):
            raise InputError(f"{path}: [{table}] {key} must be of type {expected.__name__}, not {value!r}")
    return kind(**values)
