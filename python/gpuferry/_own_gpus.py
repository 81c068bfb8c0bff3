"""What limits this process's CUDA, as lib/connect/own_gpus.cc says it to the daemon."""

import os
import re
from contextlib import suppress
from pathlib import Path

_MOST_MINORS = 64


def describe_own_gpus(host_gpus: int, root: str = "") -> list[str]:
    """Entries for a spec's `gpus`. `host_gpus` is how many real GPUs the daemon knows."""
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    entries = [] if mask is None else ["visible:" + mask.encode(errors="replace").decode()]
    both = os.R_OK | os.W_OK
    minors = {n for n in range(_MOST_MINORS) if os.access(f"{root}/dev/nvidia{n}", both)}
    if 0 < len(minors) < host_gpus:
        for file in Path(f"{root}/proc/driver/nvidia/gpus").glob("*/information"):
            with suppress(OSError):
                minor = re.search(rb"^Device Minor:\s*(\d+)", file.read_bytes(), re.M)
                if minor and int(minor[1]) in minors:
                    entries.append(f"open:{file.parent.name}")
    return entries
