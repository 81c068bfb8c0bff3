"""Rows as a DataFrame, as text and as HTML."""

from __future__ import annotations

import html
import importlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ._fields import TIME, Row
from ._text import printable

if TYPE_CHECKING:
    import pandas

SIMULATED = "SIMULATED: these figures come from a model, and say nothing about real hardware."
_MOST_ROWS = 30


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        message = f"this needs {package}: pip install {package}, or gpuferry's extra [{extra}]"
        raise ModuleNotFoundError(message, name=package) from error


def to_frame(rows: Sequence[Row], columns: Mapping[str, str]) -> pandas.DataFrame:
    pd = import_extra("pandas", "pandas")
    series = {}
    for name, dtype in columns.items():
        values = [row[name] for row in rows]
        series[name] = pd.Series(
            pd.to_datetime(values, utc=True) if dtype == TIME else values, dtype=dtype
        )
    frame: pandas.DataFrame = pd.DataFrame(series)
    return frame


def format_number(value: float) -> str:
    """To three significant digits, with no exponent at everyday sizes."""
    return f"{float(f'{value:.3g}'):g}"


def format_size(size: float) -> str:
    units = ["B", "KiB", "MiB", "GiB", "TiB"] if size % 1000 else ["B", "kB", "MB", "GB", "TB"]
    base = 1024 if size % 1000 else 1000
    power = sum(size >= base**i for i in range(1, len(units)))
    return f"{size / base**power:.4g} {units[power]}"


def format_cell(column: str, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}Z"
    if isinstance(value, int | float) and not isinstance(value, bool):
        if column.endswith("bytes_per_second"):
            return f"{format_number(value / 1e9)} GB/s"
        if column.endswith("seconds"):
            scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "us")
            return f"{format_number(value * scale)} {unit}"
        if column.endswith("bytes"):
            return format_size(value)
        if isinstance(value, float):
            return format_number(value)
    return printable(str(value).replace("\nhint: ", "; "))


def _grid(rows: Sequence[Row], columns: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """The heading and the cells, less the empty columns; and any note on what is left out."""
    used = [name for name in columns if any(row[name] is not None for row in rows)]
    cells = [[format_cell(name, row[name]) for name in used] for row in rows[:_MOST_ROWS]]
    more = len(rows) - _MOST_ROWS
    notes = [f"And {more} more rows, in rows() and to_pandas()."] if more > 0 else []
    return [used, *cells] if rows else [], notes


def as_text(lines: Sequence[str], rows: Sequence[Row], columns: Sequence[str]) -> str:
    grid, notes = _grid(rows, columns)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    table = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in grid]
    return "\n".join([*map(printable, lines), *table, *notes])


def as_html(lines: Sequence[str], rows: Sequence[Row], columns: Sequence[str]) -> str:
    def element(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(printable(text))}</{tag}>"

    grid, notes = _grid(rows, columns)
    table = [
        "<tr>" + "".join(element("td" if number else "th", cell) for cell in cells) + "</tr>"
        for number, cells in enumerate(grid)
    ]
    parts = [element("p", line) for line in lines]
    if table:
        parts += ["<table><thead>", table[0], "</thead><tbody>", *table[1:], "</tbody></table>"]
    parts += [element("p", note) for note in notes]
    # These classes keep a notebook from typesetting the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
