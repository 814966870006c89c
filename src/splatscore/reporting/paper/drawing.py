"""The settings that every figure for a paper is drawn with. The widths are those of a CVPR paper."""

import contextlib
import re
import warnings
from collections.abc import Iterator

from matplotlib import font_manager, style

COLUMN_WIDTH, TEXT_WIDTH = 3.25, 6.875
"""In inches."""
PDF_METADATA = {"CreationDate": None}
"""Without a date, the same figure gives the same file."""

_SETTINGS = {
    # Publishers refuse the Type 3 fonts that matplotlib uses by default.
    "pdf.fonttype": 42,
    # A dollar sign in a method's name must stay a dollar sign.
    "text.parse_math": False,
    "font.size": 7,
    "axes.titlesize": 8,
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.3,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e2e2de",
    "grid.linewidth": 0.5,
}
_FURTHER_FONTS = ("Droid Sans Fallback", "WenQuanYi Zen Hei", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
"""TrueType fonts with Chinese, Japanese or Korean letters, which matplotlib's own font lacks."""


@contextlib.contextmanager
def paper_style() -> Iterator[None]:
    """Draw and save figures inside this context. It also keeps the user's own matplotlib settings out."""
    installed = font_manager.get_font_names()
    fonts = {"font.family": ["DejaVu Sans", *(name for name in _FURTHER_FONTS if name in installed)]}
    with style.context(["default", _SETTINGS, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def file_stem(text: str) -> str:
    """Keep only the characters that are safe in any file system and in \\includegraphics."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text)[:80].strip("-")
