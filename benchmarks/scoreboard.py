"""Collects figures round by round, and sets their medians against targets."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median


@dataclass
class Figure:
    low: float
    high: float
    values: list[float] = field(default_factory=list)

    def met(self) -> bool:
        return self.low <= median(self.values) <= self.high

    def target(self) -> str:
        ends = [(self.low, "at least"), (self.high, "at most")]
        return ", ".join(f"{words} {end:g}" for end, words in ends if math.isfinite(end))


class Scoreboard:
    def __init__(self, saved_as: Path | None = None) -> None:
        self._figures: dict[str, Figure] = {}
        self._saved_as = saved_as

    def add(self, name: str, value: float, low: float = -math.inf, high: float = math.inf) -> None:
        self._figures.setdefault(name, Figure(low, high)).values.append(value)
        if self._saved_as:
            every = {key: figure.values for key, figure in self._figures.items()}
            self._saved_as.write_text(json.dumps(every))

    def require(self, name: str, holds: bool) -> None:
        self.add(name, float(holds), low=1)

    def report(self) -> int:
        """Prints each median with its range, and returns 1 if any misses its target."""
        for name, figure in self._figures.items():
            values = figure.values
            spread = f"({min(values):.3g} to {max(values):.3g}, n={len(values)})"
            outcome = f"{'ok' if figure.met() else 'MISSED'}: {figure.target()}"
            cells = [spread if len(values) > 1 else "", outcome if figure.target() else ""]
            print(f"{name:<62} {median(values):>8.4g}", *filter(None, cells))
        return 0 if all(figure.met() for figure in self._figures.values()) else 1
