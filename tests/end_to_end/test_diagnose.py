"""`diagnose --offline`: reading traces, and saying where the time goes."""

import gzip
import json
import random
import sqlite3
import string
from contextlib import closing
from pathlib import Path

import pytest
from golden import assert_golden
from made_traces import RECORDED, Program, save_nsight, serial
from programs import Client, codes, finding, unwrapped, values
from pytest import approx

client = Client()


def offline(path, *more):
    return client.json("diagnose --offline", path, *more)


def count_copies(events):
    copies = [e for e in events if e.get("cat") == "gpu_memcpy" and "DtoD" not in e["name"]]
    sizes = {w: [e["args"]["bytes"] for e in copies if w in e["name"]] for w in ("HtoD", "DtoH")}
    return {
        "h2d_bytes": sum(sizes["HtoD"]),
        "d2h_bytes": sum(sizes["DtoH"]),
        "h2d_copies": len(sizes["HtoD"]),
        "d2h_copies": len(sizes["DtoH"]),
        "pageable_bytes": sum(e["args"]["bytes"] for e in copies if "Pageable" in e["name"]),
    }


@pytest.mark.parametrize(
    ("name", "framework", "milliseconds", "cause", "copying"),
    [
        ("embed", "PYTORCH", 17, "pageable_copies", (0.8, 0.9)),
        ("blur", "CUDA", 19.5, "pageable_copies", (0.8, 0.9)),
        ("spectrum", "CUPY", 40, "fresh_pages", (0.9, 1)),
        ("score", "JAX", 34, "framework_staging", (0.7, 0.8)),
        ("features", "PYTORCH", 6.8, "small_copies", (0.9, 1)),
        ("decode", "PYTORCH", 2.0, "idle_gpu", (0, 0.1)),
    ],
)
def test_a_real_programs_step_and_its_main_cost(name, framework, milliseconds, cause, copying):
    path = RECORDED / f"{name}.json.gz"
    run = offline(path)
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    assert values(run, "profile_totals") == count_copies(events)
    assert run["spec"]["replay"]["framework"] == f"FRAMEWORK_{framework}"
    split = values(run, "time_split")
    typical = run["spec"]["replay"]["profile"]["step_seconds"]
    assert typical == approx(milliseconds / 1e3, rel=0.08)
    parts = split["kernel_seconds"] + split["exposed_copy_seconds"] + split["idle_seconds"]
    assert parts == approx(split["step_seconds"])
    assert run["findings"][1]["code"] == cause
    assert copying[0] < split["exposed_copy_seconds"] / split["step_seconds"] < copying[1]


def test_the_answer_names_the_main_cost():
    paths = sorted(RECORDED.glob("*.json.gz"))
    answers = [f"{path.name}: {finding(offline(path), 'answer')['message']}\n" for path in paths]
    assert_golden("answer-diagnoses", "".join(answers))


def test_the_text_names_operators_and_source_lines():
    text = client("diagnose --offline", RECORDED / "embed.json.gz").stdout
    assert "aten::to at in_pytorch.py(17)" in unwrapped(text)
    assert_golden("diagnose-offline", text)


def test_every_format_gives_the_same_diagnosis(home):
    program = Program().repeat(6, serial)
    plain = (home / program.save()).read_bytes()
    shuffled = random.Random(1).sample(program.events(), len(program.events()))
    forms = {
        "pandas.json": plain.replace(b"74400000", b"74400000.0"),
        "zipped.gz": gzip.compress(plain),
        "two-members": gzip.compress(plain[:999]) + gzip.compress(plain[999:]),
        "marked.json": b"\xef\xbb\xbf" + plain,
        "list.json": json.dumps(shuffled, indent=1, sort_keys=True).replace("\n", "\r\n").encode(),
    }
    for name, data in forms.items():
        (home / name).write_bytes(data)
    names = ["trace.json", program.save("old.json", 2021), save_nsight([program], "a b?#%.db")]
    runs = [offline(name) for name in [*names, *forms]]
    runs.append(client.json("diagnose --offline -", input=plain.decode()))
    for run in runs:
        assert values(run, "profile_totals") == count_copies(program.events())
        assert values(run, "time_split")["kernel_seconds"] == approx(0.008, rel=1e-3)
        assert values(run, "pageable_copies")["seconds"] == approx(0.010, rel=0.01)
        assert "load batch" in finding(run, "pageable_copies")["subject"]["site"]


def test_totals_cover_every_gpu_and_the_rest_is_about_one():
    small = Program(device=0, process=1).repeat(6, lambda p: p.send(1000, pageable=False))
    path = save_nsight([small, Program(device=3, process=2).repeat(6, serial)])
    run = offline(path)
    assert values(run, "profile_totals")["h2d_copies"] == 12
    assert values(run, "time_split")["device"] == 3
    assert values(offline(path, "--device=0"), "time_split")["kernel_seconds"] == 0
    assert "0 and 3" in client("diagnose --offline --device 1", path, status=2).stderr


def test_merged_ranks_are_kept_apart(home):
    other = Program(device=1, process=2).repeat(99, lambda p: [p.kernel(700), p.wait()])
    alone = Program().repeat(6, serial)
    (home / "both.json").write_text(json.dumps(other.events() + alone.events()))
    for code in ("time_split", "host_waits"):
        assert values(offline("both.json"), code) == values(offline(alone.save()), code)


def test_the_time_between_a_profilers_bursts_is_not_idle_time():
    program = Program()
    for number in range(6):
        program.host(3e6 * (number == 3))
        program.within("user_annotation", f"ProfilerStep#{number}", lambda: serial(program))
    assert values(offline(program.save()), "time_split")["step_seconds"] == approx(0.0181, rel=0.01)


def test_a_record_without_its_time_is_left_out_with_a_warning(home):
    events = Program().repeat(6, serial).events()
    del events[-1]["dur"]
    (home / "t.json").write_text(json.dumps(events))
    assert finding(offline("t.json"), "incomplete_recording")["severity"] == "SEVERITY_WARNING"


def test_start_up_and_warm_up_are_not_the_steady_steps():
    program = Program()
    for size in range(1, 60):
        program.send(size * 1_000_000)
    for slowness in (40_000, 20_000, *[0] * 120):
        program.kernel(10, "first")
        program.host(slowness)
        serial(program)
    split = values(offline(save_nsight([program])), "time_split")
    assert 118 <= split["steps"] <= 120 and split["step_seconds"] == approx(0.0181, rel=0.01)


def test_a_loop_of_kernels_does_not_hide_the_copies_around_it():
    program = Program()
    program.send(744_000_000)
    program.repeat(1000, lambda p: p.kernel(200)).receive(786_000_000)
    for path in (program.save(), save_nsight([program])):
        split = values(offline(path), "time_split")
        assert split["exposed_copy_seconds"] / split["step_seconds"] == approx(0.5, abs=0.005)


def test_steps_of_varying_sizes_are_found():
    dice = random.Random(1)

    def step(p):
        p.send(dice.randrange(30_000_000, 40_000_000))
        p.kernel(1000)
        p.wait()

    assert values(offline(Program().repeat(20, step).save()), "time_split")["steps"] >= 15


def test_the_profilers_own_steps_are_taken_where_it_marks_them():
    program = Program()
    for number in range(3):
        program.within(
            "user_annotation", f"ProfilerStep#{number}", lambda: program.repeat(4, serial)
        )
    split = values(offline(program.save()), "time_split")
    assert split["steps"] == 3 and split["kernel_seconds"] == approx(0.032, rel=1e-3)


@pytest.mark.slow
def test_of_a_very_long_trace_the_end_is_analysed_and_the_totals_are_whole():
    path = save_nsight([Program().repeat(1, lambda p: p.send(1000, pageable=False))])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100000)
            INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY
            SELECT i * 9000000, i * 9000000 + 900, 1, 0, 0, 7, 1000, 1, 1, 2 FROM n""")
    run = offline(path)
    assert values(run, "profile_totals")["h2d_bytes"] == 1_100_001_000
    assert values(run, "long_trace")["analysed"] == approx(600_000, abs=2)
    assert values(run, "time_split")["step_seconds"] == approx(0.009)


def test_a_hidden_copy_costs_nothing():
    def step(p):
        p.send(74_400_000, pageable=False, stream=8)
        p.kernel(8000)
        p.wait()

    run = offline(Program().repeat(6, step).save())
    assert values(run, "time_split")["exposed_copy_seconds"] < 30e-6
    assert codes(run)[1] == "kernel_time"
    assert_golden("answer-hidden-copy", finding(run, "answer")["message"] + "\n")


def test_a_host_far_ahead_of_the_gpu_does_not_shorten_the_step():
    program = Program().repeat(30, lambda p: [p.send(12_400_000, pageable=False), p.kernel(500)])
    run = offline(program.save())
    assert values(run, "time_split")["step_seconds"] == approx(0.0015, rel=0.01)
    assert values(run, "pinned_copies")["seconds"] == approx(0.001, rel=0.02)


def test_it_says_what_is_the_problem_when_copies_are_not():
    def diagnosis(step):
        program = Program().repeat(5, lambda p: [p.send(1000), step(p), p.kernel(900), p.wait()])
        return offline(program.save())

    loading = diagnosis(lambda p: p.within("cpu_op", "next(loader)", lambda: p.host(9000)))
    assert finding(loading, "idle_gpu")["subject"]["site"] == "next(loader)"
    launching = diagnosis(lambda p: [(p.host(30), p.kernel(2, f"k{i}")) for i in range(200)])
    idle = values(launching, "idle_gpu")
    assert idle["between_launches_seconds"] > 0.9 * idle["seconds"]
    reducing = diagnosis(lambda p: p.kernel(9000, "ncclDevKernel_AllReduce"))
    assert values(reducing, "time_split")["communication_seconds"] == approx(0.009)
    answers = [finding(run, "answer")["message"] + "\n" for run in (loading, launching, reducing)]
    assert_golden("answer-not-copies", "".join(answers))


def bad_files():
    whole = Path(Program().repeat(6, serial).save()).read_bytes()
    report = Path(save_nsight([Program().repeat(200, serial)])).read_bytes()
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE t (x)")
    zipped = gzip.compress(whole)
    on_cpu = Program()
    on_cpu.within("cpu_op", "aten::add", lambda: on_cpu.host(5))
    return [
        (b"", "empty"),
        (whole[:-40], "cut short"),
        (zipped[:-40], "cut short"),
        (zipped[:-8] + bytes(8), "damaged"),
        (report[: len(report) // 2], "cut short"),
        (gzip.compress(report), "plain file"),
        (Path("other.db").read_bytes(), "Nsight"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "neither"),
        (b'{"id": "r1"}', "neither"),
        (b'{"traceEvents": [{"ph": "X",,}]} ', "at byte"),
        (b"[" * 100_000, "limit"),
        (Path(on_cpu.save()).read_bytes(), "no GPU activity"),
        (Path(save_nsight([on_cpu], "cpu.db")).read_bytes(), "no GPU activity"),
    ]


def test_a_bad_file_is_refused_with_its_cause_and_how_to_record(home):
    for data, cause in bad_files():
        (home / "bad").write_bytes(data)
        done = client("diagnose bad", status=2)
        assert cause in done.stderr and not done.stdout
        assert "\nhint: " in done.stderr
    (home / "report.nsys-rep").write_text("x")
    assert "nsys export" in client("diagnose report.nsys-rep", status=2).stderr
    assert " -- " in client("diagnose python", status=2).stderr
    assert "folder" in client("diagnose .", status=2).stderr
    assert "-- python" in client("diagnose python train.py", status=2).stderr
    assert "--skip" in client("diagnose --skip 1s bad", status=2).stderr


def test_a_name_that_doubles_with_each_few_bytes_is_not_spelled_out():
    # Each argument is a template of two of the one before it.
    digits = string.digits + string.ascii_uppercase
    name = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    program = Program().repeat(5, lambda p: [p.send(1000), p.kernel(900, name), p.wait()])
    assert "f()" in client("diagnose --offline --details", program.save()).stdout


@pytest.mark.slow
def test_a_great_many_other_processes_change_nothing():
    program = Program().repeat(500, serial)
    alone = offline(program.save())
    call = {"ph": "X", "cat": "cuda_runtime", "name": "cudaFree", "ts": 1, "dur": 1, "tid": 1}
    others = [call | {"pid": 1000 + i, "args": {"correlation": i}} for i in range(200_000)]
    Path("crowd.json").write_text(json.dumps({"traceEvents": program.events() + others}))
    assert values(offline("crowd.json"), "time_split") == values(alone, "time_split")


@pytest.mark.slow
def test_an_export_with_a_great_many_strings_needs_no_index():
    run = offline(save_nsight([Program().repeat(10_000, serial)]))
    assert values(run, "profile_totals")["h2d_copies"] == 10_000


def test_text_from_a_trace_stays_text(home):
    name = '<img src=x>\x1b[2J\n"\u202e' + "é" * 40
    program = Program().repeat(5, lambda p: p.within("cpu_op", name, lambda: serial(p)))
    (home / "t").write_bytes(Path(program.save()).read_bytes().replace(b"load", b"\xff\xfe"))
    (home / "run.json").write_text(client("diagnose --offline --format json t").stdout)
    for text in (client("diagnose --offline t").stdout, client("report run.json -o -").stdout):
        assert "src=x" in text and not {"\x1b", "\u202e"} & set(text)
    assert "<img" not in text
