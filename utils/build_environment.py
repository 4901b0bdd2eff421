"""Build one pinned environment under .venv: `python3 -m utils.build_environment train|k2`.

pip installs uv, and uv installs the rest, many times faster. An environment counts as built only once it holds a stamp
of its pins, which is written last; one without a stamp is built again from nothing.
"""

import ast
import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_K2_BUILD = 3  # an exit status of its own, so that callers can go on without k2
WITHOUT_K2 = "Score with --engine native, or set KWS_K2_PYTHON to an interpreter that has k2."


class Environment:
    """A virtual environment, and the files in requirements/ that pin it."""

    def __init__(self, name: str, *pin_files: str) -> None:
        self.name = name
        self.directory = ROOT / ".venv" / name
        self.python = self.directory / "bin" / "python"
        self.pins = [ROOT / "requirements" / file for file in pin_files]
        self._stamp = self.directory / "pins.sha256"

    def is_current(self) -> bool:
        return self._is_whole() and self._stamp.read_text() == self._pins_digest()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Withdraw the stamp while the body runs, having first cleared away what an interrupted build left."""
        print(f"Setting up .venv/{self.name}", file=sys.stderr)
        started, digest, is_whole = time.monotonic(), self._pins_digest(), self._is_whole()
        self._stamp.unlink(missing_ok=True)
        if not is_whole and self.directory.exists():
            shutil.rmtree(self.directory)
        yield
        self._stamp.write_text(digest)
        print(f"Set up .venv/{self.name} in {time.monotonic() - started:.0f} s", file=sys.stderr)

    def _is_whole(self) -> bool:
        return self._stamp.exists() and self.python.exists()

    def _pins_digest(self) -> str:
        return hashlib.sha256(b"".join(file.read_bytes() for file in self.pins)).hexdigest()


INSTALLER = Environment("installer", "installer.txt")
TRAIN = Environment("train", "train.txt")
K2 = Environment("k2", "k2.txt", "k2-wheel.txt")


def run(*command: str | Path) -> None:
    # Children inherit the lock, so that one which outlives a killed set-up still keeps the next set-up waiting.
    subprocess.run(command, check=True, close_fds=False, stdout=sys.stderr)


def pip(environment: Environment, *arguments: str | Path) -> None:
    run(environment.python, "-I", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def uv(*arguments: str | Path) -> None:
    run(INSTALLER.directory / "bin" / "uv", *arguments)


def share_pip_index_with_uv() -> None:
    """uv does not read pip's settings, which is where most people have named their mirror."""
    listing = subprocess.check_output([INSTALLER.python, "-I", "-m", "pip", "config", "list"], text=True)
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    for scope in (":env:", "install", "global"):
        if index := settings.get(f"{scope}.index-url"):
            os.environ.setdefault("UV_INDEX_URL", ast.literal_eval(index))


def build_installer() -> None:
    with INSTALLER.changing():
        run(sys.executable, "-m", "venv", "--clear", INSTALLER.directory)
        pip(INSTALLER, "install", "--requirement", INSTALLER.pins[0])


def install(environment: Environment, python_version: str) -> None:
    if not environment.python.exists():
        uv("venv", "--quiet", "--no-project", "--relocatable", "--python", python_version, environment.directory)
    uv("pip", "sync", "--python", environment.python, environment.pins[0])


def build_train() -> None:
    with TRAIN.changing():
        install(TRAIN, python_version=">=3.11")


def build_k2() -> None:
    with K2.changing():
        install(K2, python_version="3.11")
        downloads = K2.directory / "downloads"
        pip(K2, "download", "--no-deps", "--require-hashes", "--requirement", K2.pins[1], "--dest", downloads)
        (wheel,) = downloads.glob("k2-*.whl")
        # Installers reject the malformed Python tag in the published name.
        wheel = wheel.rename(wheel.with_name(wheel.name.replace("-py3.11-", "-py3-")))
        uv("pip", "install", "--python", K2.python, "--no-deps", "--no-cache", wheel)
        shutil.rmtree(downloads)
        run(K2.python, "-I", "-c", "import k2")


@contextmanager
def setup_lock() -> Iterator[None]:
    (ROOT / ".venv").mkdir(exist_ok=True)
    with (ROOT / ".venv" / ".lock").open("a") as lock:
        os.set_inheritable(lock.fileno(), True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another set-up to finish", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def main(name: str) -> int:
    environment, build = {"train": (TRAIN, build_train), "k2": (K2, build_k2)}[name]
    if environment.is_current():
        return 0
    if environment is K2 and (machine := f"{platform.system()} {platform.machine()}") != "Linux x86_64":
        print(f"error: the pinned k2 has no build for {machine}. {WITHOUT_K2}", file=sys.stderr)
        return NO_K2_BUILD
    try:
        with setup_lock():
            if not INSTALLER.is_current():
                build_installer()
            if not environment.is_current():  # the set-up that we waited for may have built it
                share_pip_index_with_uv()
                build()
    except subprocess.CalledProcessError as error:
        cause = f"`{shlex.join(map(str, error.cmd))}` failed"
    except OSError as error:
        cause = str(error)
    else:
        return 0
    advice = WITHOUT_K2 if environment is K2 else ""
    print(f"error: could not set up .venv/{name}: {cause}. {advice}".rstrip(), file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
