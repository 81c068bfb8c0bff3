#!/usr/bin/env python3
"""Checks many hosts at once, and lists their GPUs, slowest first: fleet.py gpu1 ssh://me@gpu2"""

import sys

import gpuferry

runs = gpuferry.fleet(sys.argv[1:]).check()
for run in runs:
    if run.verdict != "pass":
        print(f"{run.host}: {run.answer}")

rows = runs.to_pandas()
sends = rows[(rows.memory == "pinned") & (rows.direction == "h2d") & (rows.bytes == 64 * 2**20)]
sends = sends[~sends.duplex & ~sends.replaced & sends.numa_node.isna()]
for gpu in sends.sort_values("bytes_per_second").to_dict("records"):
    rate = f"{gpu['bytes_per_second'] / 1e9:.1f} GB/s" + " (simulated)" * gpu["simulated"]
    print(f"{gpu['host']} GPU {gpu['gpu']}: {gpu['verdict']} at {rate}")

# A busy host is no failure.
trouble = [error for error in runs.errors.values() if not isinstance(error, gpuferry.BusyError)]
sys.exit(1 if trouble or any(run.verdict == "fail" for run in runs) else 0)
