"""The package installs outside the checkout, without torch or k2, and scores with the shipped model."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from stand_in_checkout import REPOSITORY, environment_without_checkout

UV = (sys.executable, "-m", "uv", "--quiet")


def run(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, env=environment_without_checkout(), capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree as it stands, so that what is not yet committed is tested too."""
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(REPOSITORY / "kws", copy / "kws")
    for file in filter(Path.is_file, REPOSITORY.iterdir()):
        if file.name != ".git":  # a file, in a linked work tree
            shutil.copy(file, copy)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, source, tmp_path_factory):
    """The bin directory of a new environment that holds the package and its dependencies alone."""
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", home, source, cwd=home)
        (package,) = home.glob("*.whl")
    else:
        package = f"git+{source.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=home)
    pins = REPOSITORY / "requirements/train.txt"  # only constraints: they choose versions and add nothing
    run(*UV, "pip", "install", "--python", "venv", "--constraints", pins.as_uri(), package, cwd=home)
    return home / "venv/bin"


def write_trials(directory):
    """Two trials for each language, from the first utterances of two of the demo's test voices."""
    (directory / "wav").mkdir()
    rows = [("id", "enroll_txt")]
    for data_set in ("en_test", "zh_test"):
        corpus = REPOSITORY / "egs/demo/corpus" / data_set
        segments = [line.split() for line in (corpus / "segments").read_text().splitlines()]
        texts = dict(line.split(maxsplit=1) for line in (corpus / "text").read_text(encoding="utf-8").splitlines())
        keyword = texts[segments[0][0]]
        enrolment, same, *_ = (segment for segment in segments if texts[segment[0]] == keyword)
        for name, query in ((f"{data_set}_same", same), (f"{data_set}_other", segments[-1])):
            rows.append((name, keyword))
            for side, (_, recording, start, end) in (("enroll", enrolment), ("query", query)):
                samples, rate = soundfile.read(corpus / f"audio/{recording}.opus")
                clip = samples[round(float(start) * rate) : round(float(end) * rate)]
                soundfile.write(directory / f"wav/{name}_{side}.wav", clip, rate)
    with (directory / "trials.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return [name for name, _ in rows[1:]]


def test_brings_every_file_of_the_package_and_neither_torch_nor_k2(installed, source):
    (packages,) = installed.parent.glob("lib/python*/site-packages")
    files = run("git", "ls-files", "-z", "kws", cwd=source).split("\0")[:-1]
    assert "kws/py.typed" in files
    assert [file for file in files if not (packages / file).is_file()] == []
    assert [name for name in ("torch", "k2", "lhotse") if (packages / name).exists()] == []


def test_scores_trials_with_the_shipped_model(installed, tmp_path):
    ids = write_trials(tmp_path)
    run(installed / "kws", "score", "trials.csv", "--audio", ".", "--out", "scores.csv", cwd=tmp_path)
    with (tmp_path / "scores.csv").open(newline="", encoding="utf-8") as file:
        scores = {row["id"]: float(row["posterior"]) for row in csv.DictReader(file)}
    assert list(scores) == ids
    assert 0 <= scores["en_test_other"] < scores["en_test_same"] <= 1
    assert 0 <= scores["zh_test_other"] < scores["zh_test_same"] <= 1
