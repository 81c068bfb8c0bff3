"""`diagnose -- COMMAND`, with the real recorder in a fake CUDA program with a fake CUPTI."""

import json
import os
import re
import signal
import subprocess

import pytest
from bad_luck import SmallDisk
from programs import BUILD, PATIENCE, Client, finding, run
from pytest import approx

PROGRAM = BUILD / "tests/recorder/fake_cuda_program"
client = Client()


def record(options, *command, status=0, **more):
    done = client(f"diagnose --offline --format=json {options} --", *command, status=status, **more)
    return json.loads(done.stdout), done.stderr


def sends(diagnosis):
    return finding(diagnosis, "profile_totals")["values"]["h2d_copies"]


def kept_recording(said, home):
    """The last path in a message is that of the recording."""
    return client.json("diagnose --offline", re.findall(rf"{home}/\S+", said)[-1])


def opens_with_a_diagnosis(text):
    answer = finding(record("", PROGRAM)[0], "answer")["message"]
    return text.split()[:2] == answer.split()[:2]


def test_a_program_is_recorded_replayed_and_saved(home, monkeypatch):
    (home / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    text = client("--simulate v100 diagnose --save t.json.gz --", PROGRAM).stdout
    assert (
        text.startswith("SIMULATED: ")
        and "74%" in text.splitlines()[0]
        and "cudaMallocHost" in text
    )
    assert not list((home / "tmp").iterdir())
    assert (home / "t.json.gz").read_bytes().startswith(b"\x1f\x8b")
    saved = client.json("diagnose --offline t.json.gz")
    assert saved == record("--save t.json", PROGRAM)[0] and sends(saved) == 20
    assert finding(saved, "time_split")["values"]["step_seconds"] == approx(0.01171)
    names = {e["name"] for e in json.loads((home / "t.json").read_text())["traceEvents"]}
    assert "cudaMemcpy_v3020" in names and "cudaGetLastError_v3020" not in names


def test_a_program_can_be_recorded_under_accelerate():
    diagnosis, said = record("", *client.command("accelerate --", PROGRAM))
    assert diagnosis == record("", PROGRAM)[0] and "gpuferry: " in said


def test_the_pieces_of_an_accelerated_copy_are_one_copy():
    diagnosis, _ = record("", PROGRAM, "accelerated")
    totals = finding(diagnosis, "profile_totals")["values"]
    assert (totals["h2d_copies"], totals["pageable_bytes"]) == (20, 20 * 64_000_000)
    assert finding(diagnosis, "accelerated_copies")["values"]["seconds"] == approx(0.0056, rel=0.02)
    assert finding(diagnosis, "likely_fix")["subject"]["fix"] == "pin"


def test_graphs_peer_copies_and_batches_are_recorded():
    diagnosis, _ = record("", PROGRAM, "graph")
    assert sends(diagnosis) == 20 * 500
    split = finding(diagnosis, "time_split")["values"]
    assert (split["step_seconds"], split["kernel_seconds"]) == approx((0.0034, 0.003), rel=0.02)


def test_calls_that_an_old_cupti_cannot_leave_out_are_part_of_its_cost(home):
    before = finding(record("--save t.json", PROGRAM)[0], "profiler_cost")["values"]["seconds"]
    events = json.loads((home / "t.json").read_text())["traceEvents"]
    launches = [e for e in events if e["name"].startswith("cudaLaunchKernel")]
    others = [e | {"name": "cudaGetDevice", "ts": e["ts"] - 1, "dur": 0} for e in launches]
    (home / "t.json").write_text(json.dumps(events + others))
    after = finding(client.json("diagnose --offline t.json"), "profiler_cost")["values"]["seconds"]
    assert after - before == approx(0.26e-6, rel=0.01)


def test_a_recording_that_could_not_be_replayed_is_kept(home, monkeypatch, dead_address):
    monkeypatch.setenv("TMPDIR", str(home))
    said = client("--server", dead_address, "diagnose", "--", PROGRAM, status=3).stderr
    assert sends(kept_recording(said, home)) == 20


def test_a_recording_that_could_not_be_saved_is_kept_and_named(home):
    with SmallDisk(home / "disk", "64k") as disk:
        disk.fill()
        command = client.command(f"diagnose --offline --save {home}/disk/t.json --", PROGRAM)
        said = run(*disk.prefix, "env", f"TMPDIR={home}", *command, status=4).stderr
        assert os.listdir(disk.seen) == ["filler"] and "No space left" in said
    assert sends(kept_recording(said, home)) == 20


@pytest.mark.parametrize(("programs", "status"), [(6, 0), (20, 4)])
def test_tmpdir_needs_room_for_the_recording_once_and_a_lack_of_it_is_said(home, programs, status):
    record("--save one.json", PROGRAM)
    script = f'for _ in $(seq {programs}); do "$0"; done'
    command = client.command(f"diagnose --offline --save {home}/t.json -- sh -c", script, PROGRAM)
    with SmallDisk(home / "disk", 10 * os.path.getsize("one.json")) as disk:
        said = run(*disk.prefix, "env", f"TMPDIR={home}/disk", *command, status=status).stderr
    assert ("lacks its end" in said) == (status != 0)
    assert sends(client.json("diagnose --offline t.json")) >= 6 * 20


def test_child_processes_are_followed_and_kept_apart():
    diagnosis, _ = record("", "sh", "-c", '"$0" & "$0"; wait', PROGRAM)
    assert sends(diagnosis) == 40
    assert finding(diagnosis, "time_split")["values"]["step_seconds"] == approx(0.01171)


@pytest.mark.parametrize(("ending", "status"), [("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_programs_words_streams_and_status_are_its_own(ending, status):
    script = f'"$0"; cat; echo "$@"; echo trouble >&2; {ending}'
    words = ["--help", "--", "--format=", "compat", "bandwidthTest"]
    done = client(
        "diagnose --offline -- sh -c", script, PROGRAM, *words, input="in\n", status=status
    )
    own, printed, diagnosis = done.stdout.split("\n", 2)
    assert (own, printed, done.stderr) == ("in", " ".join(words), "trouble\n")
    assert opens_with_a_diagnosis(diagnosis)


def test_the_program_inherits_nothing_else_of_ours():
    # The masks' high bits are the C library's own signals.
    script = "grep -E 'Sig(Ign|Blk)' /proc/self/status | cut -c 18-\n"
    script += "ulimit -n; ls /proc/self/fd; env | sort"
    limited = ["sh", "-c", 'ulimit -Sn 512; exec "$@"', "sh"]
    alone = run(*limited, "sh", "-c", script).stdout.splitlines()
    recorded = run(*limited, *client.command("diagnose -- sh -c", script), status=2).stdout
    ours = ("GPUFERRY_RECORDER_", "CUDA_INJECTION64_PATH=")
    assert [line for line in recorded.splitlines() if not line.startswith(ours)] == alone


def test_a_window_leaves_out_the_start_and_the_rest():
    diagnosis, said = record("--skip 1s --duration 200ms", PROGRAM, "window")
    steps = int(re.search(r"traced (\d+) steps, then none", said)[1])
    assert 0 < sends(diagnosis) < steps - 1
    assert "--skip" in client("diagnose --skip 1h --", PROGRAM, status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_program_and_the_diagnosis_still_comes(number):
    command = client.command("diagnose --offline --duration 300ms --", PROGRAM, "endless")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, process_group=0, **pipes) as process:
        assert "Ctrl-C" in process.stderr.readline() + process.stderr.readline()
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert opens_with_a_diagnosis(process.communicate(timeout=PATIENCE)[0])
        assert process.returncode == 128 + number


def test_a_missing_or_clashing_cupti_is_named_and_the_program_still_runs(home, monkeypatch):
    def complaint(options, mode="plain"):
        done = client(f"diagnose {options} -- sh -c", f'"$0" {mode} && echo ran', PROGRAM, status=2)
        assert done.stdout == "ran\n"
        return done.stderr

    (home / "text.so").write_text("no library")
    assert "text.so" in complaint("--cupti text.so")
    assert "another profiler" in complaint("", "profiled-before")
    monkeypatch.setenv("FAKE_CUPTI_TOO_NEW", "1")
    assert "CUPTI_ERROR_NOT_COMPATIBLE" in complaint("")


def test_a_profiler_that_starts_later_is_named():
    done = client("diagnose --offline --", PROGRAM, "profiled-after", status=None)
    assert "another profiler" in done.stdout + done.stderr


def test_what_cannot_work_is_refused_before_the_program_runs(home, monkeypatch):
    def complaint(options):
        return client(f"diagnose {options} -- touch ran", status=2).stderr

    assert "--save: " in complaint("--save no/such/t.json")
    assert "--cupti: " in complaint("--cupti nothing.so")
    assert "--duration" in complaint("--duration 0")
    assert "--framework" in complaint("--framework keras")
    assert "'no-such-program'" in client("diagnose -- no-such-program", status=2).stderr
    assert "never started CUDA" in client("diagnose -- true", status=2).stderr
    monkeypatch.setenv("CUDA_INJECTION64_PATH", "/nsys.so")
    assert "another profiler" in complaint("")
    assert not (home / "ran").exists()
