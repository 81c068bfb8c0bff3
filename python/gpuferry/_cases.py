"""Chooses the rows and the columns that a table or a plot shows."""

from collections.abc import Iterable, Sequence

from ._fields import Row
from ._rows import CASE_FIELDS

# These mostly follow from the other fields.
_DETAILS = ("elements", "shape", "clock", "call", "streams", "jobs")
# One of these says something only where two cases have different values for it.
_DEFAULTS = ("engine", "dtype")


def main_rows(rows: Iterable[Row]) -> list[Row]:
    """By GPU, without the steps towards a result: replaced rows, single phases and trials."""
    final = sorted((row for row in rows if not row["replaced"]), key=lambda row: row["gpu"] or 0)
    # A copy on one stream has no number of its own.
    if any(row["streams"] and row["experiment"] == "transfer" for row in final):
        final = [row | {"streams": row["streams"] or 1} for row in final]
    return [row for row in final if not row["phase"] and row["tuning"] != "trial"] or final


def varying(rows: Sequence[Row], names: Iterable[str]) -> list[str]:
    return [name for name in names if len({row[name] for row in rows}) > 1]


def telling_columns(rows: Sequence[Row], first: Iterable[str]) -> list[str]:
    """Those of `first` and of a case that tell these rows apart."""

    def count(names: Sequence[str]) -> int:
        return len({tuple(row[name] for name in names) for row in rows})

    names = varying(rows, dict.fromkeys([*first, *CASE_FIELDS]))
    single = [name for name in _DEFAULTS if len({row[name] for row in rows} - {None}) == 1]
    # With a list of jobs, it is the size that follows.
    jobs = {row["jobs"] for row in rows if row["experiment"] == "overlap" and not row["tuning"]}
    size = ["bytes"] if len(jobs) > 1 else []
    for needless in (*_DETAILS[:1], *size, *_DETAILS[1:], *single):
        others = [name for name in names if name != needless]
        if count(others) == count(names):
            names = others
    return names
