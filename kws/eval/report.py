"""Report folders: one self-contained page, `index.html`, and its longest table in full as CSV."""

from pathlib import Path

from kws.eval.breakdown import ScoredTrials, result_tables
from kws.eval.pages import to_page, to_svg
from kws.eval.plots import plot_stream, plot_trials
from kws.eval.streams import ScoredStream
from kws.eval.worst import error_tables
from kws.io.clips import ClipStore
from kws.io.files import write_text
from kws.io.tables import write_table

PAGE = "index.html"
MAX_TABLE_ROWS = 500
MAX_ERRORS = 12


def write_trial_report(scored: ScoredTrials, title: str, folder: Path, clips: ClipStore | None = None) -> None:
    """Plots, breakdowns and the worst errors, which are playable if `clips` is given."""
    tables = result_tables(scored, MAX_TABLE_ROWS) + error_tables(scored, MAX_ERRORS, clips)
    sections = [to_svg(plot_trials(scored)), *(table.to_html() for table in tables)]
    keywords = (result.cells() for result in scored.by_keyword())
    write_table(folder / "keywords.csv", ("keyword", "positives", "negatives", "auc", "eer"), keywords, "utf-8-sig")
    write_text(folder / PAGE, to_page(title, scored.headline(), sections))


def write_stream_report(scored: ScoredStream, title: str, folder: Path) -> None:
    """The trade-off between false rejects and false alarms, as a plot and tables."""
    sections = [to_svg(plot_stream(scored.curve)), *(table.to_html() for table in scored.tables(MAX_TABLE_ROWS))]
    points = ((p.threshold, p.hits, p.occurrences - p.hits, p.false_alarms, p.rate) for p in scored.curve)
    write_table(folder / "curve.csv", ("threshold", "hits", "misses", "false_alarms", "per_keyword_hour"), points)
    write_text(folder / PAGE, to_page(title, scored.headline(), sections))
