"""Draws measurements: curves where they sweep a size or a count, and otherwise bars."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from ._cases import main_rows, telling_columns, varying
from ._errors import InputError
from ._fields import Row
from ._layout import SIMULATED, format_cell, format_number, format_size, import_extra
from ._rows import CASE_FIELDS
from ._text import printable, quoted
from ._values import parse_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CURVES = 10
_MOST_PANELS = 24
# In the order in which they move from a crowded legend to panels of their own.
_PANEL_FIELDS = "experiment workload dtype allocation direction call duplex engine memory".split()
_RATE, _TIME = "bytes_per_second", "median_seconds"


def _group(rows: Iterable[Row], names: Sequence[str]) -> dict[str, list[Row]]:
    """By a label made of those columns."""

    def word(name: str, value: Any) -> str:
        if value is None and name not in CASE_FIELDS:
            return f"no {name}"
        if (name, value) == ("fix", "none"):
            return "unchanged"
        if isinstance(value, bool):
            return name if value else ""
        if isinstance(value, int) and name != "bytes":
            return f"{name} {value}"
        return format_cell(name, value)

    groups = defaultdict(list)
    for row in rows:
        label = ", ".join(filter(None, (word(name, row[name]) for name in names)))
        # Matplotlib would typeset the text between two dollar signs.
        groups[label.replace("$", r"\$")].append(row)
    return groups


def _median(rows: Iterable[Row], y: str) -> float:
    return statistics.median(float(row[y]) for row in rows) * (1e-9 if y == _RATE else 1e3)


def _sweep(rows: Sequence[Row], names: Sequence[str]) -> str | None:
    """The column along which some case has three points or more."""
    for x in ("bytes", "iterations", "jobs", "streams"):
        cases = _group(rows, [name for name in names if name != x]).values()
        if any(len({row[x] for row in case}) >= 3 for case in cases):
            return x
    return None


def _draw_curves(axes: Any, rows: Sequence[Row], names: Sequence[str], x: str, y: str) -> None:
    curves = _group([row for row in rows if row[x]], names)
    lines = []
    for number, curve in enumerate(curves.values()):
        by_x = groupby(sorted(curve, key=itemgetter(x)), itemgetter(x))
        points = [(value, _median(each, y)) for value, each in by_x]
        style = ("-", "--", ":", "-.")[number // _MOST_CURVES % 4]
        lines += axes.plot(*zip(*points, strict=True), marker=".", linestyle=style)
    # Serial pinned copies are what streams have to beat.
    baselines = (
        _group([row for row in rows if row["strategy"] == "pinned"], names)
        if x == "streams"
        else {}
    )
    for number, baseline in enumerate(baselines.values()):
        colour = "black" if len(baselines) == 1 else f"C{number}"
        lines.append(axes.axhline(_median(baseline, y), color=colour, linestyle="--"))
    labels = [*curves, *(label.replace("pinned", "serial pinned") for label in baselines)]
    axes.set_xscale("log", base=2 if all(row[x] % 1000 for row in rows if row[x]) else 10)
    if x == "bytes":
        axes.xaxis.set_major_formatter(lambda size, _: format_size(size))
    else:
        counts = sorted({row[x] for row in rows if row[x]})
        counts = counts[:: 1 + len(counts) // 12]
        axes.set_xticks(counts, map(str, counts))
        axes.minorticks_off()
    axes.set_xlabel({"bytes": "size", "jobs": "chunks" if rows[0]["chunked"] else x}.get(x, x))
    if y == _RATE:
        axes.set(ylabel="GB/s", ylim=(0, None))
    elif x == "streams":
        axes.set(ylabel="median time (ms)", ylim=(0, None))
    else:
        axes.set(ylabel="median time (ms)", yscale="log")
    axes.grid(alpha=0.3)
    if names:
        axes.legend(lines, labels, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _draw_bars(axes: Any, bars: Mapping[str, list[Row]], y: str) -> None:
    lengths = [_median(rows, y) for rows in bars.values()]
    drawn = axes.barh(range(len(bars)), lengths, tick_label=list(bars))
    axes.bar_label(drawn, list(map(format_number, lengths)), padding=2, fontsize="small")
    axes.tick_params(axis="y", labelsize="small")
    axes.set(xlabel="GB/s" if y == _RATE else "median time (ms)", ylim=(len(bars) - 0.4, -0.6))
    axes.margins(x=0.12)


def _select(rows: Sequence[Row], by: Sequence[str], where: Mapping[str, object]) -> list[Row]:
    for name in [*by, *where]:
        if rows and name not in rows[0]:
            raise InputError(f"there is no column {quoted(name)}", "to_pandas() has them all")
    if isinstance(size := where.get("bytes"), str):
        where = {**where, "bytes": parse_size(size)}
    chosen = main_rows(
        row for row in rows if row[_TIME] and all(row[k] == v for k, v in where.items())
    )
    if not chosen:
        raise InputError("no measurement matches" if where else "nothing was measured")
    return chosen


def _best_of_each_strategy(rows: Sequence[Row], by: Sequence[str]) -> list[Row]:
    """For `advise`, which tries several numbers of chunks. The fastest strategy comes first."""
    best = []
    for tried in _group(rows, [*by, "strategy"]).values():
        fastest = min(_group(tried, ["jobs"]).values(), key=lambda each: _median(each, _TIME))
        chunks = fastest[0]["jobs"]
        name = fastest[0]["strategy"] + (f", {chunks} chunks" if chunks and chunks > 1 else "")
        best.append([row | {"strategy": name, "jobs": None, "streams": None} for row in fastest])
    return [row for each in sorted(best, key=lambda x: _median(x, _TIME)) for row in each]


def _curves_over_chunks(rows: Sequence[Row]) -> list[Row]:
    """With a level line for each strategy that has no streams, and the ideal."""
    counts = sorted({row["jobs"] for row in rows})
    # Unless it is varied, the number of streams follows from the chunks.
    settings = _group(rows, ["strategy", "memory", "bytes", "kernel_seconds", "jobs"]).values()
    varied = any(len({row["streams"] for row in each}) > 1 for each in settings)
    curves = []
    for row in rows:
        if not row["streams"]:
            name = row["strategy"] if row["strategy"] == "mapped" else f"serial {row['strategy']}"
            curves += [row | {"strategy": name, "jobs": count} for count in counts]
            continue
        curves.append(row if varied else row | {"streams": None})
        if ideal := row["ideal_seconds"]:
            curves.append(
                row | {"strategy": "ideal", "memory": None, "streams": None, _TIME: ideal}
            )
    return curves


def plot(all_rows: Sequence[Row], title: str, by: Sequence[str], where: Row) -> Figure:
    rows = _select(all_rows, by, where)
    if all(row["experiment"] == "advise" and row["strategy"] for row in rows):
        rows, title = _best_of_each_strategy(rows, by), f"{title}: one run, without set-up"
    if all(row["chunked"] and row["strategy"] for row in rows):
        rows = _curves_over_chunks(rows)
    names = telling_columns(rows, by)
    x = _sweep(rows, names)
    names = [name for name in names if name != x]
    of_copies = all(row["experiment"] in ("transfer", "check", "topology") for row in rows)
    y = _RATE if of_copies and all(row[_RATE] for row in rows) else _TIME

    # The times of different sizes do not share a scale.
    split = ["bytes"] if y == _TIME and not x and "bytes" in names else []
    for name in (name for name in _PANEL_FIELDS if name in names):
        most = max(len(_group(panel, names)) for panel in _group(rows, split).values())
        if most > (_MOST_CURVES if x else 3 * _MOST_CURVES):
            split.append(name)
    panels = _group(rows, split)
    if len(panels) > _MOST_PANELS:
        hint = f"choose some, as in plot({split[0]}={rows[0][split[0]]!r})"
        raise InputError(f"these cases would take {len(panels)} panels", hint)

    heights = [3.6 if x else 1 + 0.22 * len(_group(each, names)) for each in panels.values()]
    figure: Figure
    figure, grid = import_extra("matplotlib.pyplot", "plot").subplots(
        len(panels),
        squeeze=False,
        figsize=(9, 0.6 + sum(heights)),
        height_ratios=heights,
        layout="constrained",
    )
    for (axes,), (label, panel) in zip(grid, panels.items(), strict=True):
        axes.set_title(label, fontsize="medium")
        if x:
            _draw_curves(axes, panel, varying(panel, names), x, y)
        else:
            _draw_bars(axes, _group(panel, varying(panel, names)), y)
    lines = [printable(title)] + [SIMULATED] * any(row["simulated"] for row in rows)
    figure.suptitle("\n".join(lines), parse_math=False)
    return figure
