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
from made_traces import RECORDED, Program, Work, save_nsight, serial, threads
from programs import Client, codes, finding, unwrapped, values
from pytest import approx

client = Client()


def offline(path, *more):
    return client.json("diagnose --offline", path, *more)


def costs(run):
    return [code for code in codes(run) if code not in ("likely_fix", "time_split", "phases")]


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
    assert costs(run)[0] == cause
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


@pytest.mark.parametrize("duration", [0, 50])
def test_records_that_have_zero_for_a_time_are_left_out_with_a_warning(home, duration):
    program = Program()
    program.host(1e9)
    events = program.repeat(6, serial).events()
    lost = [each | {"ts": 0, "dur": duration} for each in events[-6:]]
    (home / "t.json").write_text(json.dumps(events + lost))
    run = offline("t.json")
    assert finding(run, "incomplete_recording")["severity"] == "SEVERITY_WARNING"
    assert values(run, "time_split") == values(offline(program.save()), "time_split")
    assert "phases" not in codes(run)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('{"kind": "demo"}.py(3): run', "{'kind': 'demo'}.py(3): run"),
        (r"C:\users\model.py(7): forward", "C:/users/model.py(7): forward"),
        (r"C:\temp\net.py(7): forward", "C:/temp/net.py(7): forward"),
        ("dir\\a.py(1): f\\", "dir/a.py(1): f/"),
    ],
)
def test_names_that_pytorch_did_not_escape_are_read(home, written, read):
    program = Program()
    # So many that some lie across two pieces of the file.
    program.repeat(2000, lambda p: p.within("python_function", "NAME", lambda: serial(p)))
    lines = [json.dumps(each).replace("NAME", written) for each in program.events()]
    (home / "t.json").write_text('{"traceEvents": [\n' + ",\n".join(lines) + "\n]}")
    assert finding(offline("t.json"), "pageable_copies")["subject"]["site"].endswith(read)


def test_a_trace_of_jaxs_profiler_is_read(home):
    def event(pid, name, start, time, **args):
        return {
            "ph": "X",
            "pid": pid,
            "tid": 14,
            "ts": start,
            "dur": time,
            "name": name,
            "args": args,
        }

    names = {3: "/device:GPU:2", 701: "/host:CPU"}
    events = [
        {"ph": "M", "pid": p, "name": "process_name", "args": {"name": n}} for p, n in names.items()
    ]
    details = "kind_src:pinned kind_dst:device size:62000000 dest:0 async:1"
    for step in range(6):
        now, copy, kernel = 100 + step * 20_000, str(2 * step + 1), str(2 * step + 2)
        events += [
            event(701, "H2D Dispatch", now, 10_000),
            event(701, "MemcpyH2D", now + 10_000, 5, correlation_id=copy, memcpy_details=details),
            event(3, "MemcpyH2D", now + 10_005, 5000, correlation_id=copy, memcpy_details=details),
            event(701, "fusion", now + 10_100, 5, correlation_id=kernel),
            event(3, "fusion", now + 15_005, 4000, correlation_id=kernel),
            event(3, "jit_step", now, 20_000),
        ]
    (home / "t.json").write_text(json.dumps({"traceEvents": [*events, {}]}))
    run = offline("t.json")
    assert run["spec"]["replay"]["framework"] == "FRAMEWORK_JAX"
    split = {
        "device": 2,
        "step_seconds": 0.02,
        "kernel_seconds": 0.004,
        "exposed_copy_seconds": 0.015,
    }
    assert {key: values(run, "time_split")[key] for key in split} == approx(split, rel=0.01)
    assert costs(run)[0] == "framework_staging"
    assert values(run, "profile_totals")["h2d_bytes"] == 6 * 62_000_000


def test_a_record_of_a_batch_counts_as_its_copies():
    def step(p):
        p.send(2_000_000, pageable=False).copies = 500
        p.kernel(100)
        p.wait()

    run = offline(save_nsight([Program().repeat(6, step)]))
    assert values(run, "profile_totals")["h2d_copies"] == 3000
    assert values(run, "small_copies")["copies"] == 500


def test_of_several_ranks_it_takes_the_one_that_the_others_wait_for():
    def waiting(p):
        p.kernel(8000)
        p.kernel(10_200, "ncclDevKernel_AllReduce")
        p.wait()

    def late(p):
        serial(p)
        p.kernel(100, "ncclDevKernel_AllReduce")

    ranks = [Program(gpu, 100 + gpu).repeat(6, late if gpu == 1 else waiting) for gpu in range(3)]
    path = save_nsight(ranks)
    assert values(offline(path), "time_split")["device"] == 1
    assert costs(offline(path))[0] == "pageable_copies"
    assert values(offline(path, "--device=2"), "time_split")["device"] == 2
    assert "wait for" in finding(offline(path), "time_split")["message"]
    assert "wait for" not in finding(offline(save_nsight(ranks[::2])), "time_split")["message"]


@pytest.mark.parametrize(("cause", "code", "seconds"), [(2, "page_faults", 0.004), (1, None, 0)])
def test_managed_memorys_faults_stall_a_kernel_and_its_prefetches_do_not(cause, code, seconds):
    program = Program()
    start = program.kernel(5000).start
    for page in range(40):
        at = start + 120 * page
        program.work.append(Work("HtoD", "", at, at + 100, 9, 0, 1 << 20, migration=cause))
    run = offline(save_nsight([program]))
    assert values(run, "time_split")["exposed_copy_seconds"] == approx(seconds, abs=1e-5)
    assert "pinned_copies" not in codes(run)
    if code:
        assert "cudaMemPrefetchAsync" in finding(run, code)["advice"]


def test_a_copy_is_not_charged_for_the_earlier_work_that_its_call_waits_for():
    program = Program()
    program.free[7] = 101_000
    program.receive(8)
    program.kernel(5000)
    run = offline(program.save())
    assert values(run, "time_split")["exposed_copy_seconds"] < 200e-6
    assert values(run, "host_waits")["seconds"] == approx(0.1, rel=0.01)
    assert_golden("answer-earlier-work", finding(run, "answer")["message"] + "\n")


def test_what_threads_do_at_once_counts_once():
    run = offline(threads().save())
    step = values(run, "time_split")["step_seconds"]
    assert (
        step == approx(0.016, rel=0.01)
        and 0.9 * step < values(run, "host_waits")["seconds"] <= step * 1.001
    )


@pytest.mark.parametrize(
    ("gap", "cause"),
    [(lambda size: size / 5000, "framework_staging"), (lambda size: 10_000, "idle_gpu")],
)
def test_a_gap_that_grows_with_each_pinned_send_is_a_librarys_staging(gap, cause):
    program = Program()
    for size in (32_000_000, 32_000_000, 92_000_000, 8000) * 8:
        program.host(gap(size))
        program.send(size, pageable=False)
        program.wait()
    run = offline(program.save())
    assert costs(run)[0] == cause
    advised = [f["subject"]["fix"] for f in run["findings"] if f["code"] == "likely_fix"]
    assert advised == (["accelerate", "pin"] if cause == "framework_staging" else [])


def test_a_record_without_its_time_is_left_out_with_a_warning(home):
    events = Program().repeat(6, serial).events()
    del events[-1]["dur"]
    (home / "t.json").write_text(json.dumps(events))
    assert finding(offline("t.json"), "incomplete_recording")["severity"] == "SEVERITY_WARNING"


@pytest.mark.slow
def test_of_a_very_long_trace_the_end_is_analysed_and_the_totals_are_whole():
    path = save_nsight([Program().repeat(1, lambda p: p.send(1000, pageable=False))])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100000)
            INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY
            SELECT i * 9000000, i * 9000000 + 900, 1, 0, 0, 7, 1000, 1, 1, 2, NULL, 1 FROM n""")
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
    assert costs(run)[0] == "kernel_time"
    assert_golden("answer-hidden-copy", finding(run, "answer")["message"] + "\n")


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
