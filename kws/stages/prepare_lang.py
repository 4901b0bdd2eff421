"""Stage 3: write every transcript in phones, and train sentencepiece pieces as the other choice of unit."""

import logging
from collections import Counter
from dataclasses import dataclass

from kws.data.manifests import SPLITS, read_cuts
from kws.data.transcripts import spell_transcripts, write_transcripts
from kws.errors import InputError
from kws.settings import read_settings
from kws.stages.arguments import parse_stage_arguments, run_stage
from kws.text.units import PhoneUnits, PieceUnits, Units

logger = logging.getLogger("kws.stages")


@dataclass(frozen=True)
class LangSettings:
    """The `[lang]` table."""

    units: str = "phones"  # or "pieces", for a language with no lexicon
    pieces: int = 300  # how many sentencepiece pieces there are beyond one for each character


def main() -> None:
    args = parse_stage_arguments(__doc__, "manifests")
    settings = read_settings(args.config, "lang", LangSettings)
    if settings.units not in ("phones", "pieces"):
        raise InputError(f'{args.config}: [lang] units must be "phones" or "pieces", not {settings.units!r}')
    speech = {split: read_cuts(args.manifests, f"speech_{split}") for split in SPLITS}
    texts = [cut.supervisions[0].text for cut in speech["train"]]
    pieces = PieceUnits.train(texts, len(set("".join(texts))) + settings.pieces)
    pieces.save(args.out / "pieces")
    units: Units = pieces if settings.units == "pieces" else PhoneUnits()
    units.save(args.out)

    transcripts, skipped = spell_transcripts((cut for split in SPLITS for cut in speech[split]), units)
    write_transcripts(transcripts, units, args.out)
    (args.out / "skipped.txt").write_text("".join(f"{name} {why}\n" for name, why in skipped.items()), encoding="utf-8")

    counts = Counter(unit for cut in speech["train"] for _, ids in transcripts.get(cut.id, []) for unit in ids)
    lines = [f"{symbol} {counts[unit]}\n" for unit, symbol in enumerate(units.symbols) if unit]
    (args.out / "counts.txt").write_text("".join(lines), encoding="utf-8")
    logger.info("%d transcripts use %d of %d %s", len(transcripts), len(counts), len(lines), settings.units)
    if skipped:
        logger.warning("%d transcripts could not be read and are left out; see skipped.txt", len(skipped))


if __name__ == "__main__":
    run_stage(main)
