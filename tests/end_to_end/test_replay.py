"""The replay of a diagnosis, on the simulator."""

import json
import random
import re

import pytest
from golden import assert_golden
from made_traces import RECORDED, Program, save_nsight, serial, threads
from programs import Client, codes, finding, values
from pytest import approx

client = Client("--simulate", "v100")


def times(run):
    """Milliseconds a step, by fix."""
    assert all(m["verified"] for m in run["measurements"])
    replays = [
        m for m in run["measurements"] if "fix" in m and not {"profiled", "outside_loop"} & set(m)
    ]
    return {m["fix"][4:].lower(): m["median_seconds"] * 1e3 for m in replays}


def advised(run):
    return [f["subject"]["fix"] for f in run["findings"] if f["code"] == "fix"]


def edit(run):
    """The first fix that needs a change to the program."""
    return next(
        f for f in run["findings"] if f["code"] == "fix" and f["subject"]["fix"] != "accelerate"
    )


def replay(step, *more, steps=6, **options):
    return client.json("diagnose", Program().repeat(steps, step).save(), *more, **options)


def test_each_fix_takes_the_time_that_its_copies_and_kernels_add_up_to():
    run = replay(serial, "--framework=cuda")
    expected = {
        "none": 18.1,
        "accelerate": 15.6,
        "pin": 14.1,
        "stage": 15.6,
        "async": 14.1,
        "ahead": 8.1,
    }
    assert times(run) == approx(expected, rel=0.02)
    assert advised(run) == ["accelerate", "ahead"] and values(run, "answer")["upper_bound"] == 0
    assert values(run, "answer")["seconds"] == approx(0.0156, rel=0.02)
    fix = edit(run)["values"]
    assert fix["upper_bound"] == 1 and fix["pinned_bytes"] == 2 * 74_400_000
    assert fix["setup_seconds"] == approx(2 * 74.4e6 / 3e9, rel=0.1)
    assert fix["break_even_steps"] == approx(5.5, abs=0.5)


def test_fresh_pages_are_replayed_fresh_and_their_freeing_goes_with_them():
    def step(p):
        p.send(74_400_000)
        p.kernel(1000)
        p.receive(78_600_000, fresh=True)
        p.wait()
        p.host(3000)

    run = replay(step)
    assert [times(run)[fix] for fix in ("none", "pin")] == approx([84.5, 13], rel=0.02)
    assert advised(run) == ["accelerate", "pin"]
    assert "out.copy_(result)" in edit(run)["sketch"]


def test_packing_saves_the_calls_and_not_the_hosts_own_work():
    def step(work):
        return lambda p: [
            [(p.host(work), p.send(2048), p.wait()) for _ in range(100)],
            p.kernel(50),
        ]

    light, heavy = replay(step(15), "--what-if"), replay(step(1000))
    assert advised(light) == ["pack"] and times(light)["pack"] < times(light)["none"] / 4
    assert times(heavy)["pack"] > 0.95 * times(heavy)["none"]


def test_needless_waits_are_dropped_and_those_for_results_are_not():
    def step(result):
        def one(p):
            for _ in range(3):
                p.host(1000)
                p.kernel(1000)
                if result:
                    p.receive(4, pageable=False)
                p.wait()

        return one

    needless = replay(step(False))
    assert times(needless)["async"] < 0.65 * times(needless)["none"]
    # It has nothing to pin, so the advice must not say to.
    assert (
        advised(needless)[0] == "async" and "pin" not in finding(needless, "fix")["message"].lower()
    )
    assert set(times(replay(step(True)))) == {"none"}


def test_a_program_that_computes_has_nothing_to_gain():
    run = replay(lambda p: [p.kernel(20_000), p.send(32768), p.wait(), p.kernel(100), p.wait()])
    assert not advised(run) and "break_even_steps" not in values(run, "nothing_to_gain")


def test_a_single_pass_has_to_repay_its_pinning():
    run = replay(serial, steps=1)
    assert times(run)["pin"] < 0.8 * times(run)["none"] and not advised(run)
    assert "ahead" not in times(run)
    assert values(run, "nothing_to_gain")["break_even_steps"] > 1


def test_a_long_pass_is_replayed_where_it_copies_most():
    run = replay(
        lambda p: [p.kernel(5), p.host(30e6), serial(p), p.host(20e6), p.kernel(7)], steps=1
    )
    assert run["spec"]["replay"]["profile"]["partial"] and finding(run, "partial_replay")
    assert times(run)["none"] == approx(18, rel=0.02)
    assert finding(run, "nothing_to_gain")["values"]["unchanged_seconds"] == approx(50, rel=0.01)


def marked(bodies):
    program = Program()
    for number, body in enumerate(bodies):
        program.within("user_annotation", f"ProfilerStep#{number}", lambda b=body: b(program))
    return program.save()


def test_one_marked_step_is_a_loop():
    assert advised(client.json("diagnose", marked([serial]))) == ["accelerate", "ahead"]


def test_a_stall_in_some_steps_counts_against_the_gain():
    run = client.json(
        "diagnose", marked([serial, serial, serial, lambda p: [p.host(80_000), serial(p)]] * 3)
    )
    fix = edit(run)["values"]
    assert (fix["unchanged_seconds"], fix["seconds"]) == approx((0.0381, 0.0281), rel=0.02)


def test_copies_in_only_some_steps_are_replayed():
    def compute(p):
        p.kernel(10_000)
        p.wait()

    path = marked(
        [compute, compute, compute, lambda p: [compute(p), p.receive(78_600_000, fresh=True)]] * 3
    )
    fix = edit(client.json("diagnose", path))["values"]
    assert (fix["unchanged_seconds"], fix["speedup"]) == approx((0.0276, 2.4), rel=0.05)


def test_results_that_are_fetched_one_by_one_are_packed():
    def step(p):
        p.kernel(500, "first")
        for _ in range(100):
            p.kernel(2)
            p.host(10)
            p.receive(4, pageable=False)
            p.wait()

    assert "torch.stack(results)" in finding(replay(step, "--what-if"), "fix")["sketch"]


def test_copies_outside_the_loop_are_reported_and_replayed():
    program = Program()
    for size in range(1, 9):
        program.send(size * 186_000_000)
    run = client.json("diagnose", program.repeat(100, serial).save())
    assert values(run, "time_split")["step_seconds"] == approx(0.0181, rel=0.01)
    assert values(run, "phases")["other_copy_seconds"] == approx(0.9, rel=0.01)
    outside = values(run, "outside_loop_fix")
    assert (outside["unchanged_seconds"], outside["seconds"]) == approx((0.9, 0.675), rel=0.02)
    assert times(run)["none"] == approx(18.1, rel=0.02)


def test_accelerate_is_advised_if_it_gains_only_outside_the_loop():
    program = Program()
    program.send(7_440_000_000)
    program.repeat(200, lambda p: [p.send(12_400_000, pageable=False), p.kernel(9000), p.wait()])
    for more in ([], ["--offline"]):
        assert (
            "accelerate"
            in finding(client.json("diagnose", program.save(), *more), "answer")["message"]
        )


def test_one_copy_that_is_longer_than_a_replays_usual_limit_gets_advice():
    path = Program().repeat(4, lambda p: [p.kernel(5), p.send(29_760_000_000), p.receive(4)]).save()
    assert finding(client.json("diagnose --offline", path), "likely_fix")


def test_a_copy_behind_a_long_kernel_is_replayed_without_it():
    fix = values(
        replay(lambda p: [p.kernel(4e6), p.receive(786_000_000, fresh=True)], steps=4), "fix"
    )
    assert fix["unchanged_seconds"] == approx(4.7, rel=0.01)


@pytest.mark.parametrize(("waits", "call"), [(True, "cudaMemcpy("), (False, "cudaMemcpyAsync(")])
def test_the_lines_for_pinning_block_only_if_the_replay_did(waits, call):
    run = replay(
        lambda p: [p.send(74_400_000), waits and p.wait(), p.kernel(100), p.wait()],
        "--framework=cuda",
    )
    assert call in edit(run)["sketch"]


def test_the_figures_for_a_long_step_are_for_all_of_it():
    run = replay(
        lambda p: [p.repeat(45, lambda p: p.send(744_000_000)), p.receive(4), p.host(9)], steps=4
    )
    assert run["spec"]["replay"]["profile"]["partial"]
    fix = values(run, "fix")
    assert (fix["unchanged_seconds"], fix["seconds"]) == approx((4.5, 3.375), rel=0.03)


def test_threads_are_replayed_by_what_they_share():
    run = client.json("diagnose", threads(200).save())
    assert finding(run, "replay_check") and set(times(run)) == {
        "none",
        "accelerate",
        "pin",
        "stage",
    }
    # Four requests' kernels are the limit once their copies are quick.
    fix = values(run, "fix")
    assert (fix["unchanged_seconds"], fix["seconds"]) == approx((0.016, 0.012), rel=0.04)


def test_a_librarys_staging_is_replayed_on_the_accelerators_threads():
    def step(p):
        for size in (31_000_000, 93_000_000):
            p.host(size / 5000)
            p.send(size, pageable=False)
            p.wait()

    run = replay(step)
    # The link takes 10 ms, and the simulated threads move 50 GB/s.
    assert (times(run)["none"], times(run)["accelerate"]) == approx((34.8, 12.5), rel=0.02)
    # Decoding would leave the same trace.
    assert advised(run)[0] == "accelerate" and values(run, "fix")["upper_bound"] == 1


def test_the_host_is_quicker_once_copies_leave_its_caches_warm():
    def step(p):
        for size, gap in ((74_400_000, 700), (8, 100)):
            p.send(size)
            p.wait()
            p.host(gap)
            p.kernel(2, f"after {size}")

    took = times(replay(step))
    assert took["none"] - took["pin"] == approx(4 + 0.6, rel=0.03)
    assert took["none"] - took["accelerate"] == approx(2.5 + 0.4, rel=0.03)


def test_a_profilers_delay_to_a_graphs_launch_is_not_the_programs():
    def step(p):
        p.free[7] = p.now + 400
        p.graph(["graph"], 1000)
        p.calls[-1] = ("cudaGraphLaunch", p.calls[-1][1], p.now + 500, *p.calls[-1][3:])
        p.wait()

    run = replay(step)
    assert values(run, "replay_check")["replayed_seconds"] == approx(0.0014, rel=0.02)
    assert times(run)["none"] == approx(1, rel=0.02)


def test_offline_advice_is_the_replays_without_figures():
    for step in (
        lambda p: [p.send(74_400_000), p.kernel(1000), p.wait()],
        lambda p: [[(p.host(15), p.send(2048), p.wait()) for _ in range(100)], p.kernel(50)],
        lambda p: [p.send(74_400_000, pageable=False), p.kernel(6000), p.receive(4), p.host(9)],
        lambda p: [p.send(1000), p.kernel(6000), p.wait()],
    ):
        measured = [f for f in replay(step, "--what-if")["findings"] if f["code"] == "fix"]
        likely = [f for f in replay(step, "--offline")["findings"] if f["code"] == "likely_fix"]
        same = ("subject", "advice", "sketch")
        assert [[f[k] for k in same] for f in likely] == [[f[k] for k in same] for f in measured]
        assert not any(f.get("values") or re.search(r"\d", f["message"]) for f in likely)


def test_a_noisy_replay_measures_for_longer_and_one_that_is_far_off_does_not():
    path = Program().repeat(6, serial).save()
    few = "diagnose --min-samples 1 --case-time 1ms"
    runs = [
        Client("--simulate", f"v100,noise=0.2,seed={seed}").json(few, path) for seed in range(1, 13)
    ]
    assert all(finding(run, "replay_check") for run in runs)
    assert any(run["measurements"][-1].get("remeasured") for run in runs)
    far = Client("--simulate", "v100,width=4").json("diagnose", path)
    assert finding(far, "replay_mismatch") and not far["measurements"][-1].get("remeasured")


def test_waits_between_streams_still_hold_on_a_slower_link():
    program = Program()
    batch = program.send(62_000_000, pageable=False, stream=8)
    for _ in range(8):
        ready, batch = batch, program.send(62_000_000, pageable=False, stream=8)
        program.kernel(8000, after=ready)
        program.receive(4, pageable=False)
        program.wait()
    path = program.save()
    assert times(client.json("diagnose", path))["none"] == approx(8, rel=0.02)
    slower = Client("--simulate", "v100,scale=0.25").json("diagnose --what-if", path)
    assert times(slower)["none"] == approx(20, rel=0.12)


def test_any_program_can_be_replayed_and_comes_near_its_recording(daemon):
    server = daemon("v100")
    dice = random.Random(1)
    sizes = [0, 4, 50_000, 9_000_000, 30_000_000]

    def draw():
        size, stream, time = dice.choice(sizes), dice.choice([7, 8]), dice.choice([2, 3000])
        pageable = dice.random() < 0.5 and size > 65536
        return dice.choice(
            [
                lambda p: p.host(time),
                lambda p: p.kernel(time, f"k{stream}", stream),
                lambda p: p.kernel(time, "joined", 9, after=p.work[-1]),
                lambda p: p.send(size, pageable),
                lambda p: p.receive(size, pageable),
                lambda p: p.wait(p.work[-1].stream),
            ]
        )

    for _ in range(40):
        calls = [lambda p: p.kernel(5000, "first"), *(draw() for _ in range(dice.randrange(12)))]
        program = Program()
        for call in calls * dice.choice([1, 9]):
            call(program)
        assert finding(server.client.json("diagnose", program.save()), "replay_check")


def test_a_replay_far_from_its_recording_promises_nothing_unless_it_is_another_link():
    path = Program().repeat(6, serial).save()
    narrow = Client("--simulate", "v100,width=4")
    run = narrow.json("diagnose --strict", path, status=1)
    assert not advised(run) and values(run, "answer") == values(run, "replay_mismatch")
    assert not re.search(r"\d\.\d\dx", narrow("runs show last").stdout)
    assert "--what-if" in finding(run, "replay_mismatch")["advice"]
    assert finding(run, "likely_fix")["subject"]["fix"] == "accelerate"
    run = narrow.json("diagnose --strict --what-if", path)
    assert advised(run) and "other_link" in codes(run)


def test_another_link_excuses_only_the_copies(home):
    spec = client.json("diagnose --offline", Program().repeat(6, serial).save())["spec"]
    spec["replay"]["profile"]["step_seconds"] *= 2
    (home / "spec.json").write_text(json.dumps(spec))
    run = client.json("run --spec spec.json --what-if")
    assert not advised(run) and "--what-if" not in finding(run, "replay_mismatch")["advice"]


@pytest.mark.parametrize(
    ("framework", "fixes", "line"),
    [
        ("cuda", "pin stage async ahead", "cudaMemcpyAsync("),
        ("pytorch", "pin stage async ahead", "non_blocking=True"),
        ("cupy", "pin stage async ahead", "cupyx.empty_pinned"),
        ("numba", "pin stage async ahead", "cuda.pinned_array"),
        ("jax", "ahead", "jax.device_put"),
    ],
)
def test_only_a_frameworks_own_fixes_are_tried_and_shown(framework, fixes, line):
    path = RECORDED / "score.json.gz" if framework == "jax" else Program().repeat(6, serial).save()
    run = client.json("diagnose --what-if --framework", framework, path)
    assert list(times(run)) == ["none", "accelerate", *fixes.split()]
    assert any(line in each.get("sketch", "") for each in run["findings"])
    for each in run["findings"]:
        if framework != "cuda" and each.get("subject", {}).get("fix") != "accelerate":
            compile(each.get("sketch", ""), "sketch", "exec")


@pytest.mark.parametrize("framework", ["pytorch", "cupy", "numba"])
def test_python_is_offered_the_staged_copier_beside_pinning(framework):
    run = replay(serial, "--framework", framework)
    (staged,) = [f for f in run["findings"] if f.get("subject", {}).get("fix") == "stage"]
    assert "gpuferry.staged.copy(" in staged["sketch"] and "out =" not in staged["sketch"]
    job = "advise --in 74.4MB --out 78.6MB --kernel 8ms --reused-output --no-split --reads 4"
    advice = finding(
        Client("--simulate=h100").json(job, "--framework", framework, "--repeats=2"), "advice"
    )
    assert advice["subject"]["strategy"] == "staged"
    assert advice["sketch"].count("gpuferry.staged.copy(") == 2


def test_staging_takes_the_place_of_cupys_own():
    run = Client("--simulate", "h100").json("diagnose --what-if", RECORDED / "spectrum.json.gz")
    (staged,) = [f for f in run["findings"] if f.get("subject", {}).get("fix") == "stage"]
    assert staged["sketch"].count("gpuferry.staged.copy(") == 2
    operations = run["spec"]["replay"]["profile"]["operations"]
    own = sum(each["pageable_seconds"] for each in operations if each.get("staged_by_framework"))
    assert times(run)["none"] - times(run)["stage"] > 1e3 * own > 5


def test_the_profilers_cost_is_checked_with_and_predicted_without():
    run = Client("--simulate", "h100").json("diagnose", RECORDED / "decode.json.gz")
    check = finding(run, "replay_check")["values"]
    assert check["replayed_seconds"] == approx(check["recorded_seconds"], rel=0.05)
    # Unrecorded, the program took 1.70 ms a step.
    assert times(run)["none"] == approx(1.70, rel=0.08) and not advised(run)


def test_a_replay_is_stored_and_holds_nothing_of_the_program(daemon, home):
    server = daemon("v100", "--host-name=node")
    path = save_nsight([Program().repeat(6, serial)], "private-name.sqlite")
    text = server.client("diagnose --plot", path).stdout
    assert_golden("diagnose", text)
    assert len(text.splitlines()) <= 60 and max(map(len, text.splitlines())) <= 100
    stored = server.client.json("runs show last")
    assert advised(stored) and sum(bool(m.get("timeline")) for m in stored["measurements"]) == 3
    assert "ahead" in server.client("export last").stdout
    listed = server.client.json("runs list")["runs"][0]
    assert not listed["spec"]["replay"]["profile"].get("operations")
    server.stop()
    kept = b"".join(file.read_bytes() for file in server.folder.glob("history*"))
    assert stored["id"].encode() in kept
    assert not [word for word in (b"load batch", b"private-name", b"hunter2") if word in kept]


def test_the_diagnosis_outlives_a_replay_that_cannot_run(daemon, dead_address):
    path = Program().repeat(6, serial).save()
    offline = client("diagnose --offline", path).stdout
    done = Client("--server", dead_address)("diagnose", path, status=3)
    assert done.stdout == offline and dead_address in done.stderr
    done = daemon("v100", "--max-pinned-memory=64MiB").client("diagnose", path, status=2)
    assert done.stdout == offline and "--max-pinned-memory" in done.stderr


@pytest.mark.parametrize("name", ["embed", "spectrum", "features"])
def test_wrong_data_fails_a_replay(name):
    corrupt = Client("--simulate", "h100,fault=corrupt")
    text = corrupt("diagnose", RECORDED / f"{name}.json.gz", status=4).stdout
    error = corrupt.json("runs show last")["error"]
    assert (
        error["reason"] == "ERROR_REASON_WRONG_DATA"
        and error["message"][:20] in text.splitlines()[0]
    )


@pytest.mark.parametrize(
    "change",
    [
        {"host_seconds": -1},
        {"gpu_seconds": "NaN"},
        {"profiler_seconds": 1},
        {"stream": 8},
        {"after": 99},
        {"staging_seconds": 1},
        {"refill_seconds": -1},
        {"bytes": "0"},
        {"fresh": True},
        {"memory": "managed"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_bad_profile_is_refused_by_field(home, change):
    send = {"kind": "send", "bytes": "1MiB", "memory": "pinned"} | change
    spec = {"replay": {"profile": {"step_seconds": 0.001, "operations": [send]}}}
    (home / "spec.json").write_text(json.dumps(spec))
    assert f"operations[0].{next(iter(change))}" in client("run --spec spec.json", status=2).stderr


def test_a_fleet_ranks_instances_by_the_replay(daemon, home):
    servers = [
        daemon(f"{model},seed={seed}", f"--label=instance={model}")
        for seed, model in enumerate(["t4", "t4", "h100", "h100"], 1)
    ]
    (home / "hosts").write_text("\n".join(server.address for server in servers))
    path = Program().repeat(6, serial).save()
    Client()("fleet run replay --hosts hosts --out out --trace", path)
    rankings = Client().json("fleet compare out --group-by instance")["rankings"]
    as_it_is, fixed = ({s["group"]: s["value"] for s in each["standings"]} for each in rankings)
    assert as_it_is == approx({"h100": 0.0149, "t4": 0.0238}, rel=0.03)
    assert fixed == approx({"h100": 0.0081, "t4": 0.0119}, rel=0.03)


def advise(words):
    run = client.json(f"advise --in 74.4MB --out 78.6MB --kernel 8ms {words}")
    rows = [m for m in run["measurements"] if "strategy" in m]
    return run, {m["strategy"][9:].lower(): m["median_seconds"] * 1e3 for m in rows}


@pytest.mark.parametrize(
    ("framework", "strategies", "line"),
    [
        ("cuda", "pageable staged pinned mapped ahead", "cudaStreamWaitEvent"),
        ("pytorch", "pageable staged pinned ahead", "wait_stream"),
        ("cupy", "pageable staged pinned ahead", "upcoming.set"),
        ("numba", "pageable staged pinned mapped ahead", "copy_to_device"),
        ("jax", "pageable ahead", "device_put"),
    ],
)
def test_advice_for_a_loop_is_in_the_frameworks_terms(framework, strategies, line):
    run, measured = advise(f"--framework {framework} --loop --no-split --reads 4")
    assert set(measured) == set(strategies.split())
    assert line in finding(run, "advice")["sketch"]
    if framework != "jax":
        assert measured["ahead"] == approx(14, rel=0.03)


def test_advice_counts_an_output_in_fresh_memory():
    touched, fresh = approx(28, rel=0.03), approx(88.5, rel=0.03)
    assert advise("")[1]["pageable"] == touched
    assert advise("--fresh-output")[1]["pageable"] == fresh
    assert advise("--framework pytorch")[1]["pageable"] == fresh
    assert advise("--framework pytorch --reused-output")[1]["pageable"] == touched
    words = "advise --in 1MB --out 1MB --kernel 1ms --memory pinned --fresh-output"
    assert "--fresh-output" in client(words, status=2).stderr
