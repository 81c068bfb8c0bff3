"""Compares a program's output with golden/NAME.txt. GPUFERRY_UPDATE_GOLDEN=1 rewrites the files."""

import os
import platform
import re
import socket
from pathlib import Path

FOLDER = Path(__file__).parent / "golden"
# Read now, because each test runs without the GPUFERRY variables.
UPDATE = bool(os.environ.get("GPUFERRY_UPDATE_GOLDEN"))
# Ids and times keep their width, so that tables stay aligned. A host's name has no fixed width, so
# where it could move a column or a line break, give the daemon --host-name.
MASKS = [
    (r"\br[0-9a-hjkmnp-tv-z]{11}\b", "r-----------"),
    (r"\d{4}-\d\d-\d\d(?=\s+\d\d:\d\d:\d\dZ)", "YYYY-MM-DD"),
    (r"\d\d:\d\d:\d\dZ", "hh:mm:ssZ"),
    (r"\b(succeeded|failed|busy|cancelled) after [\d.]+ (us|ms|s|min)\b", r"\1 after TIME"),
    (rf"(?<= on ){re.escape(socket.gethostname())}(?=,)", "HOST"),
    (re.escape(platform.release()), "KERNEL"),
    (r"(?<= threads, )[\d.]+ [kKMGT]i?B", "MEMORY"),
]


def masked(text):
    for pattern, mask in MASKS:
        text = re.sub(pattern, mask, text)
    return text


def assert_golden(name, text):
    path = FOLDER / f"{name}.txt"
    if UPDATE:
        FOLDER.mkdir(exist_ok=True)
        path.write_text(masked(text), encoding="utf-8")
    assert masked(text) == path.read_text(encoding="utf-8"), (
        f"the output is not {path.name}; if that is meant, run with GPUFERRY_UPDATE_GOLDEN=1"
    )


def opening(text):
    """The lines of a command's output that give its answer."""
    return text.partition("\n\n")[0] + "\n"
