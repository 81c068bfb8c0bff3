"""Draws checks: pinned bandwidth each way, by GPU or by node, with the verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._errors import InputError
from ._fields import Row
from ._layout import SIMULATED, format_number, import_extra
from ._rows import columns_for, rows_of, verdicts_of
from ._text import printable
from .v1 import run_pb2

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Worst first. The colours stay apart for the colour-blind, and the words are there too.
_COLOURS = {"fail": "#d55e00", "warn": "#e69f00", "no result": "#8c8c8c", "pass": "#56b4e9"}
_WAYS = {"h2d": "To the GPU", "d2h": "Back"}
_CHECK_BYTES = 64 << 20
_MOST_BARS = 24


@dataclass
class _Bar:
    """A GPU, a node, or many nodes. Its length is that of its slowest GPU."""

    name: str
    verdict: str
    causes: list[str]
    rows: list[Row]

    def rates(self, way: str) -> list[float]:
        return [row["bytes_per_second"] / 1e9 for row in self.rows if row["direction"] == way]

    def label(self) -> str:
        verdict = ", ".join([self.verdict, *dict.fromkeys(self.causes)])
        return printable(f"{self.name[:40]}: {verdict}").replace("$", r"\$")


def _headlines(run: run_pb2.Run) -> list[Row]:
    """The figures that decide a verdict."""
    return [
        row
        for row in rows_of(run, None, columns_for([run]))
        if (row["memory"], row["bytes"]) == ("pinned", _CHECK_BYTES)
        and row["bytes_per_second"]
        and not (row["duplex"] or row["replaced"] or row["stale"] or row["numa_node"] is not None)
    ]


def _draw(bars: Sequence[_Bar], title: str, simulated: bool) -> Figure:
    figure: Figure
    figure, both = import_extra("matplotlib.pyplot", "plot").subplots(
        1, 2, sharex=True, sharey=True, figsize=(9, 1.7 + 0.24 * len(bars)), layout="constrained"
    )
    colours = [_COLOURS[bar.verdict] for bar in bars]
    for axes, (way, heading) in zip(both, _WAYS.items(), strict=True):
        axes.barh(range(len(bars)), [min(x.rates(way), default=0) for x in bars], color=colours)
        for place, rates in enumerate(bar.rates(way) for bar in bars):
            if len(rates) > 1:
                axes.plot(rates, [place] * len(rates), "|", color="black", alpha=0.6)
            if rates:
                ends = dict.fromkeys(map(format_number, (min(rates), max(rates))))
                text = " " * 2 + "-".join(ends)
                axes.text(max(rates), place, text, va="center", fontsize="small")
        axes.set(title=heading, xlabel="GB/s, pinned", ylim=(len(bars) - 0.4, -0.6))
    both[0].set_xlim(0, 1.3 * both[0].get_xlim()[1])
    both[0].set_yticks(range(len(bars)), [bar.label() for bar in bars], fontsize="small")
    for label, bar in zip(both[0].get_yticklabels(), bars, strict=True):
        label.set_fontweight("normal" if bar.verdict == "pass" else "bold")
    figure.suptitle("\n".join([printable(title)] + [SIMULATED] * simulated), parse_math=False)
    return figure


def plot_check(run: run_pb2.Run, title: str) -> Figure:
    rows, verdicts = _headlines(run), verdicts_of(run)
    bars = []
    for gpu in sorted({device.index for device in run.environment.devices} | verdicts.keys()):
        verdict, cause = verdicts.get(gpu, ("no result", None))
        own = [row for row in rows if row["gpu"] == gpu]
        bars.append(_Bar(f"GPU {gpu}", verdict, [cause] if cause else [], own))
    if not bars:
        raise InputError("nothing was measured")
    return _draw(bars, title, run.simulated)


def plot_nodes(nodes: Sequence[tuple[str, str | None, run_pb2.Run]]) -> Figure:
    """Each is a host's name, its verdict and its check."""
    if not nodes:
        raise InputError("nothing was measured")
    bars = [
        _Bar(
            name,
            verdict or "no result",
            [cause for _, cause in verdicts_of(run).values() if cause and verdict],
            _headlines(run),
        )
        for name, verdict, run in nodes
    ]
    bars.sort(key=lambda x: (list(_COLOURS).index(x.verdict), min(x.rates("h2d"), default=0)))
    counts = ", ".join(f"{n} {x}" for x, n in Counter(bar.verdict for bar in bars).items())
    shown, rest = bars[:_MOST_BARS], bars[_MOST_BARS:]
    for verdict, count in Counter(bar.verdict for bar in rest).items():
        rows = [row for bar in rest if bar.verdict == verdict for row in bar.rows]
        shown.append(_Bar(f"{count} more", verdict, [], rows))
    title = f"Each node's slowest GPU, with a mark for every GPU: {counts}"
    return _draw(shown, title, any(run.simulated for _, _, run in nodes))
