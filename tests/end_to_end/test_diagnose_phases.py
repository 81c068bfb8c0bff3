"""Which stretch of a program `diagnose` describes: its loop, or all of it."""

import random

import pytest
from golden import assert_golden
from made_traces import Program, save_nsight, serial
from programs import Client, finding, values
from pytest import approx


def offline(path):
    return Client().json("diagnose --offline", path)


def described(program):
    """What it covers, its seconds, and the shares of kernels, copies and an idle GPU."""
    split = finding(offline(save_nsight([program])), "time_split")
    seconds = split["values"]["step_seconds"]
    parts = ("kernel_seconds", "exposed_copy_seconds", "idle_seconds")
    return split["subject"]["covers"], seconds, [split["values"][part] / seconds for part in parts]


def compute(p):
    p.send(2_000_000)
    p.kernel(4000, "forward")
    p.kernel(6000, "backward")
    p.wait()


def uploads_then_one_kernel(p):
    p.repeat(14, lambda p: p.send(80_000)).kernel(10e6)


def sort(p):
    p.send(744_000_000)
    p.repeat(20, lambda p: p.kernel(100_000)).receive(2_358_000_000)


def slow_first_step(p):
    p.send(2_000_000)
    p.host(500_000)
    p.kernel(4000, "forward")
    p.repeat(7, compute)


def mostly_idle(p):
    p.repeat(6, lambda p: [p.host(8400), p.send(4_460_000), p.kernel(1000), p.wait()])


def long_start_up(p):
    p.kernel(5, "initialize")
    p.host(50e6)
    p.repeat(7, compute)


def long_end(p):
    p.repeat(7, compute).host(1e6)
    p.receive(8)


def same_kernel_at_length(p):
    p.kernel(50e6, "forward")
    p.wait()
    p.repeat(7, compute)


def two_bursts(p):
    p.repeat(7, compute).host(20e6)
    p.repeat(7, compute)


def uploads_then_a_graph(p):
    p.repeat(40, lambda p: [p.send(74_400_000), p.kernel(3000, "gemm"), p.wait()])
    p.graph(["gemm"] * 3000, 3000)


def a_graph_then_uploads(p):
    p.graph(["gemm"] * 3000, 3000)
    p.repeat(40, lambda p: [p.send(74_400_000), p.kernel(3000, "gemm"), p.wait()])


def weights_like_the_batch(p):
    p.repeat(12, lambda p: p.send(74_400_000))
    p.repeat(5, lambda p: [p.send(74_400_000), p.kernel(250_000), p.wait()])


def one_graph(p):
    p.graph(["attention", "mlp"] * 12, 400)


def graphs(p):
    p.repeat(6, lambda p: [one_graph(p), p.wait()])


CASES = [
    (uploads_then_one_kernel, "program", 10, [1, 0, 0]),
    (sort, "program", 2.4, [0.83, 0.17, 0]),
    (slow_first_step, "step", 0.0103, [0.97, 0.03, 0]),
    (mostly_idle, "step", 0.01, [0.1, 0.06, 0.84]),
    (long_start_up, "program", 50.07, [0, 0, 1]),
    (long_end, "program", 1.07, [0.065, 0, 0.93]),
    (same_kernel_at_length, "program", 50.07, [1, 0, 0]),
    (two_bursts, "program", 20.14, [0.007, 0, 0.99]),
    (uploads_then_a_graph, "program", 9.52, [0.96, 0.04, 0]),
    (a_graph_then_uploads, "program", 9.52, [0.96, 0.04, 0]),
    (weights_like_the_batch, "program", 1.42, [0.88, 0.12, 0]),
    (one_graph, "program", 0.0096, [1, 0, 0]),
    (graphs, "step", 0.0096, [1, 0, 0]),
]


@pytest.mark.parametrize(("body", "covers", "seconds", "shares"), CASES)
def test_a_loop_speaks_only_if_it_holds_most_of_the_time(body, covers, seconds, shares):
    expected = (covers, approx(seconds, rel=0.01), approx(shares, abs=0.01))
    assert described(Program().repeat(1, body)) == expected


def test_the_answer_opens_with_the_largest_cost():
    runs = {
        body.__name__: offline(save_nsight([Program().repeat(1, body)], body.__name__))
        for body, *_ in CASES
    }
    answers = [f"{name}: {finding(run, 'answer')['message']}\n" for name, run in runs.items()]
    assert_golden("answer-phases", "".join(answers))


def test_the_phases_account_for_all_of_any_recording():
    dice = random.Random(1)
    for number in range(30):
        program = Program()
        for body, *_ in dice.choices(CASES, k=dice.randint(1, 3)):
            body(program)
        run = offline(save_nsight([program], f"{number}.sqlite"))
        kernels = sum(w.end - w.start for w in program.work if w.kind == "kernel") / 1e6
        seconds = (max(w.end for w in program.work) - program.calls[0][1]) / 1e6
        split = finding(run, "time_split")
        whole = split["values"]
        if split["subject"]["covers"] == "step":
            # Most of the kernels' time, unless it is the warm-up's or the last step's.
            assert whole["kernel_seconds"] * (whole["steps"] + 2) > kernels / 2
            if not (phases := [f for f in run["findings"] if f["code"] == "phases"]):
                continue
            whole = phases[0]["values"]
            parts = ("start_up_seconds", "loop_seconds", "end_seconds")
            assert sum(whole[part] for part in parts) == approx(seconds, rel=0.01)
        parts = ("kernel_seconds", "exposed_copy_seconds", "idle_seconds")
        assert sum(whole[part] for part in parts) == approx(seconds, rel=0.01)
        assert whole["kernel_seconds"] <= kernels * 1.001


def test_the_time_between_a_profilers_bursts_is_not_idle_time():
    program = Program()
    for number in (2, 3, 4, 12, 13, 14):
        program.host(3e6 * (number == 12))
        program.within("user_annotation", f"ProfilerStep#{number}", lambda: serial(program))
    assert values(offline(program.save()), "time_split")["step_seconds"] == approx(0.0181, rel=0.01)


@pytest.mark.parametrize("gap", [4000, 90_000])
def test_the_time_between_consecutive_marks_is_part_of_their_steps(gap):
    program = Program()
    for number in range(10):
        program.within("user_annotation", f"ProfilerStep#{number}", lambda: compute(program))
        program.host(gap)
    split = values(offline(program.save()), "time_split")
    assert (split["steps"], split["kernel_seconds"]) == (10, approx(0.01))
    assert split["idle_seconds"] == approx(0.9 * gap / 1e6, rel=0.01)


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


def test_a_host_far_ahead_of_the_gpu_does_not_shorten_the_step():
    program = Program().repeat(30, lambda p: [p.send(12_400_000, pageable=False), p.kernel(500)])
    run = offline(program.save())
    assert values(run, "time_split")["step_seconds"] == approx(0.0015, rel=0.01)
    assert values(run, "pinned_copies")["seconds"] == approx(0.001, rel=0.02)
