"""Enrol keywords and save them, with their recordings, for `kws spot --enrolled`.

Keywords that the file already holds are kept, unless one of the new ones has the same text.
"""

import argparse
from pathlib import Path

from kws.cli.options import add_keyword_options, add_model_options, load_keywords, load_spotter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_keyword_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    spotter = load_spotter(args)
    added = load_keywords(args, spotter)
    earlier = spotter.load_keywords(args.out) if args.out.exists() else []
    spotter.save_keywords({keyword.text: keyword for keyword in (*earlier, *added)}.values(), args.out)
    for keyword in added:
        reading = spotter.acoustic.units.describe(keyword.spellings[0].units.tolist())
        print(keyword.text, reading, keyword.enrollment, sep="\t")
