"""Fixtures for tests that listen. The clips in `speech/` are synthetic. KWS_MODEL replaces the shipped model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kws.io.audio import read_audio
from kws.io.model_dir import SHIPPED_MODEL

SPEECH = Path(__file__).with_name("speech")


@pytest.fixture(scope="session")
def model_dir():
    return Path(os.environ.get("KWS_MODEL", SHIPPED_MODEL))


@pytest.fixture(scope="session")
def spotter(model_dir):
    from kws import Spotter

    return Spotter(model_dir)


@pytest.fixture(scope="session")
def speech():
    return SPEECH


@pytest.fixture(scope="session")
def say():
    return lambda name: read_audio(SPEECH / f"{name}.flac")


@pytest.fixture(scope="session")
def run_kws(model_dir):
    """Run a real command in its own process."""

    def run(command, *arguments, stdin=None, stdout=subprocess.PIPE):
        line = [sys.executable, "-m", "kws", command, "--model", model_dir, *map(str, arguments)]
        done = subprocess.run(
            line, input=stdin, stdout=stdout, stderr=subprocess.PIPE, check=False, cwd=SPEECH.parents[1]
        )
        return subprocess.CompletedProcess(line, done.returncode, (done.stdout or b"").decode(), done.stderr.decode())

    return run


@pytest.fixture(scope="session")
def corpus():
    if "KWS_CORPUS" not in os.environ:
        pytest.skip("set KWS_CORPUS to test on real speech")
    return Path(os.environ["KWS_CORPUS"])
