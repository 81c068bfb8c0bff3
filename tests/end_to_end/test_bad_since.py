"""Each kind of bad verdict says since when, however few runs the daemon keeps."""

import pytest
from programs import wait_for


@pytest.mark.parametrize(
    ("simulation", "flags", "cause"),
    [
        ("v100,width=4", "", "CAUSE_LINK_TRAINED_DOWN"),
        ("v100,gpus=2,lost=1", "", "CAUSE_GPU_MISSING"),
        ("v100,gpus=2,unlisted=1", "", "CAUSE_GPU_MISSING"),
        ("v100", "--expect-gpus=2", "CAUSE_GPU_MISSING"),
        ("v100,fault=corrupt", "", "CAUSE_WRONG_DATA"),
        ("v100,fault=sticky", "", "CAUSE_GPU_ERROR"),
    ],
)
def test_a_bad_verdict_names_the_first_check_of_its_spell(daemon, simulation, flags, cause):
    server = daemon(simulation, "--keep-runs=1", *flags.split())
    runs = []
    for _ in range(3):
        runs.append(server.client.json("check", status=None))
        # A simulated fault comes in a daemon's first run, which is also when it prunes.
        server.stop()
        server.start()
        wait_for(lambda: len(server.client.json("runs list")["runs"]) == 1)
    first, second, third = (
        next(f for f in run["findings"] if f.get("likely_cause") == cause) for run in runs
    )
    # The daemon's first probe finds that a GPU is missing, before any check does.
    assert ("bad_since_time" in first) == (cause == "CAUSE_GPU_MISSING")
    since = first.get("bad_since_time", runs[0]["create_time"])
    assert since <= second["bad_since_time"] <= runs[0]["end_time"]
    assert third["bad_since_time"] == second["bad_since_time"]
