"""Run `COMMAND... OUT.partial` and make the result OUT, unless OUT is up to date. The caller holds the lock."""

import argparse
import sys
import time
from pathlib import Path

from utils.fingerprint import ContentDigests, digest_settings
from utils.jobs import Job, format_seconds, run_and_exit, run_job
from utils.stage_output import Fingerprint, StageOutput, read_record


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="run_stage", description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--config", type=Path, required=True, help="the recipe's settings file")
    parser.add_argument("--tables", nargs="*", default=[], help="the tables of it that the stage reads")
    parser.add_argument("--choice", nargs=2, action="append", default=[], help="an option's name and value")
    parser.add_argument("--input", type=Path, nargs="+", action="extend", default=[], help="a file or directory")
    parser.add_argument("--costly", action="store_true", help="resume OUT.partial, and keep a replaced OUT")
    parser.add_argument("--force", action="store_true", help="run even if OUT is up to date")
    parser.add_argument("command", nargs="+")
    return parser


def find_mistake(out: Path, inputs: list[Path]) -> str | None:
    if out.name in {"", ".."} or out.is_file():
        return f"{out} cannot be an output directory"
    for path in (*inputs, Path.cwd()):
        if path.resolve().is_relative_to(out.resolve()):
            return f"{out} cannot be the output directory: replacing it would take away {path}"
    return None


def digest_inputs(inputs: list[Path], work_dir: Path) -> Fingerprint:
    digests = ContentDigests(work_dir)
    fingerprint = {f"input {number}": digests.digest(path) for number, path in enumerate(inputs, 1)}
    digests.save()
    return fingerprint


def describe_changes(record: Fingerprint, fingerprint: Fingerprint, inputs: list[Path]) -> str:
    paths = {f"input {number}": str(path) for number, path in enumerate(inputs, 1)}
    return ", ".join(paths.get(key, key) for key in fingerprint | record if fingerprint.get(key) != record.get(key))


async def run_stage(args: argparse.Namespace, settings: Fingerprint) -> None:
    output, work_dir = StageOutput(args.out, args.costly), args.out.parent
    output.recover()
    fingerprint = settings | dict(args.choice) | digest_inputs(args.input, work_dir)
    record = read_record(output.path)
    if record == fingerprint and not args.force:
        print(f"{output.path} is up to date", file=sys.stderr)
        return
    if record is not None and record != fingerprint:
        print(f"Changed since the last run: {describe_changes(record, fingerprint, args.input)}", file=sys.stderr)

    job = Job(f"making {output.path}", [*args.command, output.partial], work_dir / "log" / f"{output.path.name}.log")
    started = time.monotonic()
    output.begin()
    try:
        await run_job(job, echo=True)
    except OSError as error:
        output.abandon()  # on a full disk, give the space back
        raise OSError(f"{job.name} stopped: {error}. Its log is {job.log}") from error
    output.publish(fingerprint)
    print(f"Made {output.path} in {format_seconds(time.monotonic() - started)} (log: {job.log})", file=sys.stderr)


def main() -> None:
    args = make_parser().parse_args()
    mistake = find_mistake(args.out, args.input)
    try:
        settings = digest_settings(args.config, args.tables) if args.tables else {}
    except (OSError, ValueError) as error:
        mistake = f"cannot read the settings in {args.config}: {error}"
    if mistake:
        print(f"error: {mistake}", file=sys.stderr)
        sys.exit(2)
    run_and_exit(run_stage(args, settings))


if __name__ == "__main__":
    main()
