"""Print the readings of a keyword, one a line, likeliest first.

Mandarin is written in pinyin with tone numbers (5 is neutral, v is ü), and English in ARPAbet.
To set a reading yourself, put it in braces: 'hey {JH AA R V IH S}'.
"""

import argparse
import logging
from itertools import chain
from pathlib import Path

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help="the keyword; several arguments are joined by spaces")
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="your own readings: a word and a reading a line")
    parser.add_argument("--encoding", metavar="NAME", help="the lexicon's encoding, if it is not UTF-8")
    parser.add_argument("--model", type=Path, metavar="DIR", help="use this model's units (default: the phone set)")


def run(args: argparse.Namespace) -> None:
    from kws.text.advice import keyword_warning
    from kws.text.units import PhoneUnits, load_units, read_lexicon

    units = load_units(args.model) if args.model else PhoneUnits()
    lexicon = read_lexicon(args.lexicon, units, args.encoding) if args.lexicon else None
    text = " ".join(args.text)
    readings = units.spell(text, lexicon)
    for reading in readings:
        print(units.describe(chain.from_iterable(reading)))
    if warning := keyword_warning(text, readings, units):
        log.warning("as a wake word, %s", warning)
