"""Streams, shapes, fresh pages and batches on a real GPU, and under compute-sanitizer."""

import os
import shutil
import subprocess

import pytest
from test_real_gpu import BIN, UUID, findings, gpuferry  # noqa: F401

pytestmark = pytest.mark.skipif(not UUID, reason="needs a GPU")
RUNS = [
    "batch --sizes 1,12,4096,5001 --copies 37 --direction h2d,d2h --memory pinned,pageable",
    "transfer --sizes 100,3000001 --streams 1,3,32 --memory pinned,pageable,fresh,fresh-huge"
    " --engine copy,staged",
    "transfer --sizes 1MiB --streams 1..8 --memory pinned --direction h2d,d2d,duplex",
    "overlap --shape 33x170,170x33 --jobs 1,5 --streams 1,3",
    "offload --workload matmul,heat --shape 1x70,70x1,83x170 --iterations 1,3"
    " --allocation once,fresh,fresh-huge",
    "file --size 70000001 --device-memory 16MiB --passes 1,3",
]
BRIEFLY = "--min-samples 1 --case-time 0"


@pytest.mark.parametrize("words", RUNS)
def test_every_case_is_verified(gpuferry, words):  # noqa: F811
    measured = gpuferry(f"run {words} {BRIEFLY}")["measurements"]
    ran = [m for m in measured if m["status"] != "MEASUREMENT_STATUS_SKIPPED"]
    assert ran and all(m["verified"] for m in ran)


def test_fresh_pages_are_slower_and_packing_wins_for_tiny_pieces(gpuferry):  # noqa: F811
    fresh = gpuferry("run transfer --sizes 64MiB --direction d2h --memory pageable,fresh")
    assert findings(fresh)["fresh_pages"]["values"]["slowdown"] > 1
    assert "packing_wins" in findings(gpuferry("run batch --sizes 64"))


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("words", RUNS)
def test_compute_sanitizer_finds_nothing(tmp_path, tool, words):
    done = subprocess.run(
        ["compute-sanitizer", f"--tool={tool}", "--target-processes=all", "--error-exitcode=9"]
        + [BIN / "gpuferry", "--local", "run", *f"{words} {BRIEFLY}".split()],
        env=os.environ | {"XDG_STATE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0 and "succeeded" in done.stdout, done.stdout + done.stderr
    assert " 0 errors" in done.stdout or "(0 errors, 0 warnings)" in done.stdout, done.stdout
