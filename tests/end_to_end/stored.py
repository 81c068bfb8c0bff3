"""What each release stored, from the folder released/. None of its files may ever change."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

RELEASED = Path(__file__).parent / "released"
RELEASES = sorted(folder.name for folder in RELEASED.iterdir())


def open_history(folder):
    return closing(sqlite3.connect(folder / "history.db", isolation_level=None))


def restore_history(release, folder):
    """Makes `folder` a state folder as that release's daemon left it."""
    folder.mkdir(exist_ok=True)
    source = RELEASED / release
    if (source / "history.sql").exists():
        with open_history(folder) as database:
            database.executescript((source / "history.sql").read_text())
    else:
        (folder / "history.db").write_bytes(
            gzip.decompress((source / "history.db.gz").read_bytes())
        )
        shutil.copy(source / "history.db-mark", folder)
    return folder


def holds(new, old):
    """Whether the JSON `new` has everything that `old` has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def remove_typed_fields(message):
    """Makes a finding, a measurement or a check's record of 0.2.0 say it only as 0.1.0 did."""
    typed = {"likely_cause", "beside_other_work", "shape"}
    if hasattr(message, "code"):
        # 0.1.0 gave no verdict on a GPU that it could not measure.
        on_figures = message.code == "verdict" and not message.skip_reason
        typed = typed | {"verdict"} if on_figures else set()
        typed |= {"skip_reason"} if message.code == "gpu_busy" else set()
    for field, _ in message.ListFields():
        if field.name in typed:
            message.ClearField(field.name)
