"""The real programs on a real GPU, which must be healthy and otherwise idle.

They need only pytest. To test an unpacked tarball, set GPUFERRY_BIN to its bin folder.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUFERRY_BUILD", HERE.parents[1] / "build"))
BIN = Path(os.environ.get("GPUFERRY_BIN", BUILD / "bin")).resolve()
QUICK = "run transfer --sizes 16MiB --memory pinned"


def first_gpu():
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.split()
    return listed[0] if listed and listed[0].startswith("GPU-") else None


UUID = first_gpu()
pytestmark = pytest.mark.skipif(not UUID, reason="needs a GPU")


@pytest.fixture
def gpuferry():
    """Runs a command on a private daemon, with a history of the test's own."""
    with tempfile.TemporaryDirectory(prefix="gpu-", dir="/tmp") as state:

        def run(words, status=0, cpus=None, **variables):
            own = {k: v for k, v in os.environ.items() if not k.startswith(("GPUFERRY", "CUDA_"))}
            done = subprocess.run(
                [BIN / "gpuferry", "--local", "--format=json", *words.split()],
                env=own | {"XDG_STATE_HOME": state, "XDG_CONFIG_HOME": state} | variables,
                preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
                capture_output=True,
                text=True,
                timeout=100,
            )
            result = json.loads(done.stdout or "{}") | {"stderr": done.stderr}
            assert status in (None, done.returncode), (done.stderr, result.get("findings"))
            return result | {"status": done.returncode}

        yield run


@pytest.fixture
def neighbour():
    """Starts other programs, which end with the test."""
    started = []

    def start(*arguments, count=1):
        command = [sys.executable, HERE / "neighbour.py", *map(str, arguments)]
        variables = os.environ | {"CUDA_VISIBLE_DEVICES": UUID}
        new = [
            subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) for _ in range(count)
        ]
        started.extend(new)
        assert all(process.stdout.readline() for process in new)
        return new[0]

    yield start
    for process in started:
        process.kill()
        process.wait()


def findings(result):
    return {f["code"]: f for f in result["findings"] if f.get("gpu") == 0}


def verdict(result):
    """It and any cause, spelled as flags are."""
    found = findings(result)["verdict"]
    names = {"verdict": found["verdict"], "cause": found.get("likely_cause")}
    return {k: v.partition("_")[2].lower().replace("_", "-") for k, v in names.items() if v}


def test_thirty_checks_in_a_row_pass(gpuferry):
    for _ in range(30):
        result = gpuferry("check --gpu 0")
        assert verdict(result) == {"verdict": "pass"}, result["findings"]
    (gpu,) = result["environment"]["devices"]
    assert gpu["uuid"] == UUID and gpu["vbios_version"] and gpu["occupancy"] == "OCCUPANCY_FREE"
    assert all(m["verified"] for m in result["measurements"])
    assert "spell" not in gpuferry("health", status=None)["gpus"][0]


def test_our_own_last_run_is_not_a_neighbour(gpuferry):
    for _ in range(3):
        gpuferry(QUICK + " --when-busy skip")


def test_more_gpus_than_there_are_fail(gpuferry):
    count = gpuferry("devices")["environment"]["gpu_count"]
    gpuferry(f"check --gpu 0 --expect-gpus {count}")
    gpuferry(f"check --gpu 0 --expect-gpus {count + 1}", status=1)


@pytest.mark.parametrize("words", ["check --gpu 0", QUICK + " --direction duplex", "run overlap"])
def test_blocking_launches_end_with_their_warning(gpuferry, words):
    assert "launch_blocking" in findings(gpuferry(words, CUDA_LAUNCH_BLOCKING="1"))


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_a_kernels_first_launch_does_not_block_behind_the_gate(gpuferry, loading):
    result = gpuferry(QUICK + " --engine kernel", CUDA_MODULE_LOADING=loading)
    assert "gate_failed" not in findings(result)


def test_more_work_than_the_launch_queue_holds_ends(gpuferry):
    result = gpuferry("run transfer --sizes 1KiB --memory pinned --repeats 5000")
    assert all(m["verified"] for m in result["measurements"])


def test_one_hardware_queue_is_named_and_hangs_nothing(gpuferry):
    assert "shared_queues" in findings(gpuferry("run overlap", CUDA_DEVICE_MAX_CONNECTIONS="1"))
    assert verdict(gpuferry("check --gpu 0", CUDA_DEVICE_MAX_CONNECTIONS="1"))["verdict"] == "pass"


def stretches(result):
    return {
        (m["elements"], m["strategy"].removeprefix("STRATEGY_").lower().replace("_", "-")): max(
            span["end_seconds"] for span in m["timeline"]
        )
        / m["median_seconds"]
        for m in result["measurements"]
        if m["timeline"]
    }


@pytest.mark.parametrize("sizes", ["", "--sizes 2048"])
def test_a_timeline_is_within_a_tenth_of_its_figure_or_is_named(gpuferry, sizes):
    result = gpuferry(f"run matmul-overlap {sizes}")
    named = {
        (f["subject"]["elements"], strategy)
        for f in result["findings"]
        if f["code"] in ("timeline_stretched", "timeline_compressed")
        for strategy in f["values"]
    }
    traced = stretches(result)
    assert len(traced) >= 9
    assert named == {case for case, stretch in traced.items() if abs(stretch - 1) > 0.1}


def test_mapped_memory_never_wins_by_rereading(gpuferry):
    found = findings(gpuferry("run matmul-overlap --sizes 2048"))
    mapped = found.get("mapped_wins") or found["mapped_loses"]
    assert (mapped["code"], mapped["subject"]["cause"]) != ("mapped_wins", "rereads")


@pytest.mark.parametrize("sent, received", [(10**9, 4000), (4000, 10**9), (10**8, 0), (0, 10**8)])
def test_advice_moves_the_asked_sizes(gpuferry, sent, received):
    result = gpuferry(f"advise --in {sent} --out {received} --kernel 20ms --min-samples 3")
    moved = {m.get("phase"): int(m["bytes"]) for m in result["measurements"]}
    assert (moved["PHASE_SEND"], moved["PHASE_RECEIVE"]) == (sent, received)
    assert all(m["verified"] for m in result["measurements"] if int(m["bytes"]))


def test_a_mask_by_uuid_is_followed_and_an_empty_one_loses_no_gpu(gpuferry):
    gpuferry("check")
    masked = gpuferry("check --strict", CUDA_VISIBLE_DEVICES=UUID)
    assert [gpu["uuid"] for gpu in masked["environment"]["devices"]] == [UUID]
    assert "CUDA_VISIBLE_DEVICES" in gpuferry("check", status=4, CUDA_VISIBLE_DEVICES="")["stderr"]
    assert {check["verdict"] for check in gpuferry("history")["checks"]} == {"VERDICT_PASS"}


def test_one_cpu_is_enough_and_the_run_says_where_it_ran(gpuferry):
    result = gpuferry("check --gpu 0", cpus={max(os.sched_getaffinity(0))})
    assert verdict(result)["verdict"] != "fail"
    assert result["environment"]["cpu_threads"] == 1
    assert result["environment"]["devices"][0]["placement"]


def test_a_proxy_does_not_capture_the_local_connection(gpuferry):
    assert gpuferry("devices", http_proxy="http://proxy.invalid:1")["environment"]["devices"]


def test_an_idle_process_does_not_void_a_full_speed_result(gpuferry, neighbour):
    neighbour("idle")
    assert "--when-busy run" in gpuferry("check --gpu 0 --timeout 2s", status=5)["stderr"]
    result = gpuferry("check --gpu 0 --when-busy run --strict", status=None)
    # Other tenants of a cloud host can cause that warning.
    assert result["status"] == (1 if "noisy" in findings(result) else 0)
    assert verdict(result) == {"verdict": "pass"} and "disturbed" in findings(result)


def test_a_process_that_shares_the_link_gives_no_verdict(gpuferry, neighbour):
    gpuferry("check --gpu 0")
    neighbour("copy")
    assert verdict(gpuferry("check --gpu 0 --when-busy run")).get("cause") in (
        "other-process",
        None,
    )
    assert {check["verdict"] for check in gpuferry("history")["checks"]} == {"VERDICT_PASS"}


def test_a_job_that_starts_at_any_moment_never_causes_a_failure(gpuferry, neighbour):
    for _ in range(3):
        gpuferry("check --gpu 0")
    noticed = 0
    for step in range(20):
        job = neighbour("copy", step * 0.04)
        result = gpuferry("check --gpu 0 --when-busy skip", status=None)
        job.kill()
        job.wait()
        assert result["status"] in (0, 5), result["findings"]
        noticed += bool({"disturbed", "gpu_busy"} & findings(result).keys())
    assert noticed > 0
    assert "VERDICT_FAIL" not in {check["verdict"] for check in gpuferry("history")["checks"]}
    assert gpuferry("health")["fitness"] == "FITNESS_FIT"


def test_busy_host_memory_is_named_and_fails_no_gpu(gpuferry, neighbour):
    cpus = len(os.sched_getaffinity(0))
    if cpus < 8:
        pytest.skip("needs eight CPUs to load the memory")
    for _ in range(3):
        gpuferry("check --gpu 0")
    neighbour("memory", count=min(cpus - 2, 30))
    result = gpuferry("check --gpu 0")
    assert {"host_memory_busy", "host_cpus_busy"} & findings(result).keys(), result["findings"]
    assert verdict(result).get("cause") in ("host-memory-busy", None)


def record(gpuferry, folder, options, script):
    """Records a shell script in which $COPIER is a CUDA program."""
    (folder / "script").write_text(script)
    copier = f"{sys.executable} {HERE / 'copier.py'}"
    words = f"diagnose {options} -- sh {folder / 'script'}"
    result = gpuferry(words, status=None, COPIER=copier)
    if "no libcupti was found" in result["stderr"]:
        pytest.skip("needs CUPTI")
    assert "findings" in result, result
    return result, {each["code"]: each for each in result["findings"]}


def test_a_recording_has_every_copy_of_every_process(gpuferry, tmp_path):
    result, found = record(gpuferry, tmp_path, "--offline", "$COPIER 0.2; $COPIER 0.2; exit 7")
    steps = sum(map(int, result["stderr"].split()))
    assert result["status"] == 7 and "incomplete_recording" not in found
    totals = found["profile_totals"]["values"]
    assert totals["h2d_copies"] == totals["d2h_copies"] == steps
    assert totals["pageable_bytes"] == steps * 2 * (64 << 20)


def test_a_recording_under_the_accelerator_has_the_programs_own_copies(gpuferry, tmp_path):
    script = f"{BIN / 'gpuferry'} accelerate --quiet -- $COPIER 0.3"
    result, found = record(gpuferry, tmp_path, "--offline", script)
    steps, totals = int(result["stderr"].split()[-1]), found["profile_totals"]["values"]
    assert totals["h2d_copies"] == totals["d2h_copies"] == steps
    assert totals["pageable_bytes"] == steps * 2 * (64 << 20)
    assert found["accelerated_copies"]["values"]["copies"] == 2


def test_a_window_of_a_program_is_replayed_and_its_fix_gains(gpuferry, tmp_path):
    result, found = record(gpuferry, tmp_path, "--skip 1500ms --duration 500ms", "$COPIER 2.5")
    assert result["status"] == 0 and "incomplete_recording" not in found
    assert 2 < found["profile_totals"]["values"]["h2d_copies"] < int(result["stderr"].split()[-1])
    assert found["host_waits"]["values"]["waits"] == 2
    assert all(m["verified"] for m in result["measurements"])
    times = {m.get("fix"): m["median_seconds"] for m in result["measurements"]}
    assert max(times["FIX_PIN"], times["FIX_ACCELERATE"]) < times["FIX_NONE"]


def test_health_is_fit_after_a_refresh_and_unfit_under_an_impossible_floor(gpuferry):
    assert gpuferry("health", status=3)["fitness"] == "FITNESS_UNKNOWN"
    (gpu, *_) = gpuferry("health --refresh")["gpus"]
    assert (gpu["uuid"], gpu["fitness"]) == (UUID, "FITNESS_FIT")
    gpuferry("health --refresh", status=1, GPUFERRYD_MIN_H2D="5000GB/s")


def test_top_sees_a_programs_copies_against_the_checks_ceiling(gpuferry, neighbour):
    def reading():
        return next(gpu for gpu in gpuferry("top --once")["gpus"] if gpu["uuid"] == UUID)

    gpuferry("check")
    assert reading()["state"] == "TRAFFIC_STATE_IDLE"
    neighbour("copy")
    gpu = reading()
    if gpu["state"] == "TRAFFIC_STATE_NO_COUNTERS":
        pytest.skip("this GPU has no traffic counters")
    assert gpu["ceiling_basis"] == "CEILING_BASIS_CHECK"
    # The program copies each way in turn, so together the two directions take all of the time.
    shares = [
        gpu[f"{way}_bytes_per_second"] / gpu[f"{way}_ceiling_bytes_per_second"]
        for way in ("h2d", "d2h")
    ]
    assert 0.5 < sum(shares) < 1.5
    assert len(gpu["processes"]) == 1
