"""Measure scores or detections against the truth.

  kws eval LABELS.csv SCORES.csv     AUC and EER by kind of negative, SNR and keyword; the worst errors
  kws eval FOLDER DETECTIONS.jsonl   recall against false alarms per keyword-hour on a long recording

FOLDER holds audio.wav, keywords.txt and reference.csv.
"""

import argparse
import logging
from contextlib import nullcontext
from pathlib import Path

from kws.errors import InputError
from kws.eval.breakdown import ScoredTrials, result_tables
from kws.eval.streams import ScoredStream
from kws.eval.tabulate import Table
from kws.eval.worst import error_tables
from kws.io.clips import ClipStore

PRINTED_ROWS = 5

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a table with id and label, or a long-audio folder")
    parser.add_argument("scores", type=Path, metavar="SCORES", help="the output of kws score, or of kws spot")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write DIR/index.html, with plots and full tables")
    parser.add_argument("--audio", type=Path, metavar="ZIP_OR_DIR", help="make the report's worst trials playable")
    parser.add_argument(
        "--encoding", action="append", metavar="NAME", help="if not UTF-8; give it twice if LABELS and SCORES differ"
    )


def run(args: argparse.Namespace) -> None:
    if args.audio and (args.labels.is_dir() or not args.report):
        raise InputError("--audio is only for the report on a trial list: give a label file and --report DIR")
    headline, tables = _evaluate_stream(args) if args.labels.is_dir() else _evaluate_trials(args)
    print(f"{headline}\n", *(table.to_text() for table in tables), sep="\n", end="")
    if args.report:
        logger.info("the report is %s", args.report / "index.html")


def _encodings(args: argparse.Namespace) -> tuple[str | None, str | None]:
    return (args.encoding[0], args.encoding[-1]) if args.encoding else (None, None)


def _evaluate_trials(args: argparse.Namespace) -> tuple[str, list[Table]]:
    scored = ScoredTrials.read(args.labels, args.scores, *_encodings(args))
    if args.report:
        from kws.eval.report import write_trial_report  # Matplotlib takes longer to load than the rest takes to run

        with ClipStore(args.audio) if args.audio else nullcontext() as clips:
            write_trial_report(scored, args.scores.name, args.report, clips)
    return scored.headline(), result_tables(scored, PRINTED_ROWS) + error_tables(scored, PRINTED_ROWS)


def _evaluate_stream(args: argparse.Namespace) -> tuple[str, list[Table]]:
    scored = ScoredStream.read(args.labels, args.scores, *_encodings(args))
    if args.report:
        from kws.eval.report import write_stream_report

        write_stream_report(scored, args.scores.name, args.report)
    return scored.headline(), scored.tables(PRINTED_ROWS)
