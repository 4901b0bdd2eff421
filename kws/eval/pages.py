"""Self-contained SVG and HTML. Text stays text, so the viewer's fonts draw Chinese and none need be installed here."""

import html
import io
import warnings
from collections.abc import Iterable

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from kws.eval.tabulate import printable

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
svg { max-width: 100%; height: auto }
.scroll { max-height: 38rem; overflow: auto; width: fit-content; max-width: 100% }
table { border-collapse: collapse }
th { position: sticky; top: 0; background: #f0f2f5 }
th, td { padding: .25rem .75rem; text-align: left; border-bottom: 1px solid #dde1e6 }
.figure { text-align: right; font-variant-numeric: tabular-nums }
audio { height: 2rem; width: 11rem; vertical-align: middle }
"""


def to_svg(figure: Figure) -> str:
    """Render a figure as an `<svg>` element, byte for byte the same on every run."""
    for text in figure.findobj(Text):
        text.set(text=printable(text.get_text()), parse_math=False)  # a user's "$5 or $6" is no formula
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kws"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = svg.getvalue()
    return document[document.index("<svg") :]


def to_page(title: str, summary: str, sections: Iterable[str]) -> str:
    """A whole page from a plain-text title and summary, and sections that are already HTML."""
    title, summary = html.escape(printable(title)), html.escape(summary)
    body = "\n".join(sections)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{title}</h1>
<p>{summary}</p>
{body}
</body>
</html>
"""
