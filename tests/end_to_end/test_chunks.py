"""The classic experiment: one array in N chunks on N streams, from pinned and pageable memory."""

import pytest
from golden import assert_golden
from programs import Client, codes, finding, values

import gpuferry

CLASSIC = "run overlap --chunks 1..16 --kernel 3ms"


def times(run, strategy, memory=None, field="median_seconds"):
    """By the number of chunks."""
    return {
        m["jobs"]: m.get(field)
        for m in run["measurements"]
        if m.get("strategy") == f"STRATEGY_{strategy}"
        and m.get("memory") == (memory and f"MEMORY_{memory}")
        and "tuning" not in m
    }


def test_the_curve_falls_from_the_serial_time_towards_the_kernels(daemon):
    run = daemon("h100").client.json(CLASSIC)
    curve, ideal = (times(run, "STREAMS", "PINNED", f) for f in ("median_seconds", "ideal_seconds"))
    phases = values(run, "bottleneck")
    assert phases["compute_seconds"] == pytest.approx(3e-3, rel=0.02)
    assert curve[1] == pytest.approx(times(run, "PINNED")[1], rel=0.02)
    for chunks in (1, 2, 4, 8, 16):
        copies = phases["send_seconds"] + phases["receive_seconds"]
        assert ideal[chunks] == pytest.approx(phases["compute_seconds"] + copies / chunks)
        assert curve[chunks] == pytest.approx(ideal[chunks], rel=0.05)
    assert finding(run, "best_strategy")["subject"]["jobs"] == "16"


def test_streams_gain_nothing_without_pinning(daemon):
    run = daemon("h100").client.json(CLASSIC)
    serial = times(run, "PAGEABLE")[1]
    assert min(times(run, "STREAMS", "PAGEABLE").values()) > 0.98 * serial
    assert values(run, "unpinned_streams")["speedup"] == pytest.approx(1, abs=0.02)
    assert set(times(run, "STREAMS", "PAGEABLE", "ideal_seconds").values()) == {None}


def test_the_fewest_chunks_that_are_as_fast_are_advised(daemon):
    client = daemon("h100").client
    long_kernel = client.json("run overlap --chunks 1..64 --kernel 40ms --memory pinned")
    assert finding(long_kernel, "code")["subject"]["jobs"] == "4"
    pageable = client.json("run overlap --chunks 1..8 --kernel 3ms --memory pageable")
    assert finding(pageable, "code")["subject"]["strategy"] == "pageable"
    assert times(pageable, "PINNED") == {}


def test_each_kernel_time_is_a_problem_of_its_own(daemon, home):
    client = daemon("h100").client
    words = "run overlap --chunks 1,8 --kernel 5ms,1ms --memory pinned --sizes 64MiB"
    run = client.json(words)
    kernels = [m for m in run["measurements"] if m.get("phase") == "PHASE_COMPUTE"]
    assert [m["median_seconds"] for m in kernels] == pytest.approx([1e-3, 5e-3], rel=0.02)
    assert codes(run).count("best_strategy") == 2
    assert client(words, "--plot", "--details").stdout.count("Time by chunks") == 2
    cases = client.json("compare", run["id"], "last")["cases"]
    assert len({case["name"] for case in cases}) == len(run["measurements"])


def test_jobs_take_a_kernel_time_and_pageable_memory_too(daemon):
    run = daemon("h100").client.json("run overlap --kernel 200us --memory pageable --jobs 4")
    strategies = "PAGEABLE STAGED STREAMS STREAMS_BY_PHASE DEFAULT_STREAM LANES".split()
    assert run["spec"]["overlap"]["strategies"] == [f"STRATEGY_{name}" for name in strategies]
    assert values(run, "bottleneck")["compute_seconds"] == pytest.approx(200e-6, rel=0.02)


def test_advise_the_search_and_the_curve_measure_one_setting_alike(daemon):
    client = daemon("h100").client
    advised = client.json("advise --in 64MiB --out 64MiB --kernel 2ms --memory pinned")
    both = client.json("run overlap --sizes 64MiB --kernel 2ms --chunks 16 --streams 4 --tune")
    setting = {"strategy": "STRATEGY_STREAMS", "jobs": 16, "streams": 4}
    found = [
        m["median_seconds"]
        for m in advised["measurements"] + both["measurements"]
        if setting.items() <= m.items() and m.get("memory") != "MEMORY_PAGEABLE"
    ]
    assert len(found) >= 3 and max(found) < 1.02 * min(found)


def test_a_kernel_that_cannot_be_that_short_is_a_warning(daemon):
    assert "calibration" in codes(daemon("h100").client.json("run overlap --chunks 2 --kernel 1us"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("overlap --chunks 4 --jobs 2", "chunks or jobs"),
        ("overlap --chunks 0", "--chunks: 0"),
        ("overlap --chunks 257", "--chunks: 257"),
        ("overlap --chunks 64 --sizes 1KiB", "--chunks: 1 KiB is too small"),
        ("matmul-overlap --chunks 4", "--chunks: matmul"),
        ("overlap --kernel 1ms --workload add", "--kernel: only the synthetic"),
        ("overlap --kernel 1ms --ops-per-byte 3", "not both"),
        ("overlap --kernel 1ms,6s", "--kernel: 6"),
        ("overlap --kernel 1ms,", "--kernel"),
        ("overlap --memory managed", "--memory: "),
        ("overlap --memory nosuch", "is not one of pinned or pageable"),
        ("overlap --chunks 4 --shape 8x8", "--chunks: matmul"),
        ("overlap --memory pageable --strategy mapped", "--strategy: mapped"),
    ],
)
def test_a_refusal_names_its_cause(words, cause):
    assert cause in Client("--simulate=h100")(f"run {words}", status=2).stderr


def test_a_saved_run_is_repeated_from_another_memory(daemon, home):
    client = daemon("h100").client
    (home / "run.json").write_text(client(CLASSIC, "--format=json").stdout)
    run = client.json("run --spec run.json --memory pageable --kernel 1ms")
    assert times(run, "PAGEABLE") and not times(run, "PINNED")


def test_only_the_search_advises_when_there_is_one(daemon):
    run = daemon("h100").client.json(f"{CLASSIC} --memory pinned --tune")
    assert finding(run, "tuned")["advice"] and not finding(run, "best_strategy").get("advice")


def test_a_fleet_is_ranked_on_one_kernel_time(home):
    for name, model in (("a", "h100"), ("b", "v100")):
        words = f"run overlap --chunks 1,8 --kernel 1ms,3ms --label type={name} --format=json"
        (home / f"{name}.json").write_text(Client(f"--simulate={model}")(words).stdout)
    report = Client().json("fleet compare a.json b.json --group-by type")
    assert "kernel of 1.00 ms" in report["rankings"][0]["name"]


def test_python_takes_lists(daemon):
    with gpuferry.connect(daemon("h100").address) as host:
        run = host.run("overlap", chunks=[1, 4], kernel=["1ms", 0.002], memory="pinned")
    assert list(run.message.spec.overlap.kernel_seconds) == [0.001, 0.002]


def test_the_page(daemon):
    text = daemon("h100").client(CLASSIC, "--plot").stdout
    assert_golden("chunks", text[: text.index("\nRun ")])
