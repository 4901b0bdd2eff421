"""Run commands, alone or side by side, each with a log of its command line, output, times and exit status."""

import asyncio
import contextlib
import os
import shlex
import signal
import sys
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO, NoReturn

TAIL_LINES = 15
TAIL_BYTES = 8192


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str | Path]
    log: Path
    stdout: Path | None = None  # by default standard output goes to the log as well
    size: int = 1  # how much work it is, next to the jobs that run with it


class JobError(Exception):
    """A job failed. The message names its log and quotes the end of it."""

    def __init__(self, job: Job, status: int) -> None:
        with job.log.open("rb") as log:
            log.seek(max(0, job.log.stat().st_size - TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()[-TAIL_LINES:]
        super().__init__("\n  | ".join([f"{job.name} failed with status {status}. The end of {job.log}:", *lines]))
        self.status = status


def format_seconds(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def note(log: BinaryIO, text: str) -> None:
    log.write(os.fsencode(f"# {text}\n"))
    log.flush()


async def copy_output(source: asyncio.StreamReader, sinks: Sequence[BinaryIO]) -> None:
    while chunk := await source.read(1 << 16):
        for sink in sinks:
            sink.write(chunk)
            sink.flush()


async def run_job(job: Job, echo: bool = False) -> None:
    """Run one job, adding to its log so that earlier attempts stay readable. `echo` shows its output as it comes."""
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with job.log.open("ab") as log, job.stdout.open("wb") if job.stdout else contextlib.nullcontext() as stdout:
        note(log, shlex.join(map(str, job.command)) + (f" > {shlex.quote(str(job.stdout))}" if job.stdout else ""))
        note(log, f"Started at {datetime.now():%Y-%m-%d %H:%M:%S}")
        started = time.monotonic()
        process = await asyncio.create_subprocess_exec(
            *job.command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=stdout or asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE if stdout else asyncio.subprocess.STDOUT,
            env={**os.environ, "PYTHONUNBUFFERED": "1"},
            close_fds=False,  # a job that outlives a killed runner must go on holding the work directory's lock
        )
        output = process.stdout or process.stderr
        assert output is not None
        try:
            await copy_output(output, [sys.stderr.buffer, log] if echo else [log])
        except BaseException:  # we were interrupted, or the log's disk is full
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()
            raise
        finally:
            code = await process.wait()
            status = code if code >= 0 else 128 - code  # a signal, as the shell reports it
            elapsed = format_seconds(time.monotonic() - started)
            note(log, f"Ended at {datetime.now():%Y-%m-%d %H:%M:%S} after {elapsed} with status {status}")
    if status:
        raise JobError(job, status)


async def run_jobs(jobs: Sequence[Job], at_once: int) -> None:
    """Run jobs side by side, and stop the others if one fails. The largest go first, so that all end together."""
    waiting = iter(sorted(jobs, key=lambda job: -job.size))
    done: list[Job] = []
    started, total_size = time.monotonic(), sum(job.size for job in jobs)

    async def work() -> None:
        for job in waiting:
            await run_job(job)
            done.append(job)
            size_done = max(1, sum(job.size for job in done))
            left = format_seconds((time.monotonic() - started) * max(0, total_size / size_done - 1))
            print(f"{job.name} done: {len(done)}/{len(jobs)}, {left} left", file=sys.stderr)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(at_once, len(jobs))):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def run_and_exit(main: Coroutine[None, None, None]) -> NoReturn:
    """Be a program's top level: stop the jobs on SIGTERM as on Ctrl-C, and report failures without a traceback."""

    async def run_until_terminated() -> None:
        task = asyncio.create_task(main)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    try:
        asyncio.run(run_until_terminated())
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except (JobError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status if isinstance(error, JobError) else 1)
    sys.exit(0)
