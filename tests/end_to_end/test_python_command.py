"""What the Python package does by calling the command."""

import gzip
import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from programs import BIN, BUILD, ROOT, Client, wait_for

import gpuferry
from gpuferry._hints import in_python_terms

TRACE = Path(__file__).parent / "traces/blur.json.gz"
PROGRAM = BUILD / "tests/recorder/fake_cuda_program"


@pytest.fixture(autouse=True)
def command_on_path(home):
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"


def check(simulate, **arguments):
    with gpuferry.connect(simulate=simulate) as host:
        return host.check(**arguments)


def test_a_run_prints_as_the_command_does_and_text_stays_text():
    run = check("v100,gpus=2,slow=1", label="note=<script>$a$ --gpu")
    run.save("run.json")
    printed = Client()("runs show run.json").stdout
    assert str(run) + "\n" == printed.replace("--details adds", "Its .details adds")
    assert run.details + "\n" == Client()("runs show run.json --details").stdout
    page = run._repr_html_()
    assert "<table>" in page and "SIMULATED" in page and "<script" not in page
    assert "body {" not in page and ":root" not in page


def test_a_trace_is_diagnosed_with_a_replay_or_without():
    offline = gpuferry.diagnose(TRACE, offline=True)
    assert offline.rows() == [] and "accelerate" in offline.answer
    replayed = gpuferry.diagnose(TRACE, simulate="h100", timeout=timedelta(minutes=1))
    assert replayed.simulated and len(replayed.to_pandas()) > 1
    with pytest.raises(gpuferry.InputError, match="No such file"):
        gpuferry.diagnose("-absent.json")
    with pytest.raises(gpuferry.InputError, match="no argument 'off_line'"):
        gpuferry.diagnose(TRACE, off_line=True)


def test_a_recorded_program_keeps_its_output_and_its_failure_keeps_the_diagnosis(capfd):
    script = f'echo "{{ out"; echo "error: own" >&2; "{PROGRAM}"; exit $0'
    run = gpuferry.diagnose(["sh", "-c", script, "0"], offline=True, save="t.json.gz", duration=60)
    assert run.findings and gzip.decompress(Path("t.json.gz").read_bytes())
    out, err = capfd.readouterr()
    assert "{ out" in out and "error: own" in err
    with pytest.raises(gpuferry.RunError) as failure:
        gpuferry.diagnose(["sh", "-c", script, "7"], offline=True)
    assert failure.value.run.findings


def test_a_recorded_program_may_leave_a_child_and_clean_up_after_ctrl_c():
    os.mkfifo("hold")
    with pytest.raises(gpuferry.InputError, match="never started CUDA"):
        gpuferry.diagnose(["sh", "-c", "cat hold &"], offline=True)
    Path("hold").write_text("")

    program = 'trap "sleep 1; touch saved; exit" INT; touch ready; while sleep 0.1; do :; done'
    script = "import gpuferry, signal, sys; signal.signal(2, signal.default_int_handler)"
    script += "; gpuferry.diagnose(['sh', '-c', sys.argv[1]], offline=True)"
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-c", script, program]
    with subprocess.Popen(command, env=variables, start_new_session=True) as python:
        wait_for(Path("ready").exists)
        os.killpg(python.pid, signal.SIGINT)
    assert Path("saved").exists()


def test_arguments_of_the_wrong_kind_are_named():
    run = check("v100")
    run.save("run.json")
    assert "<table" in gpuferry.report(run, peers=[check("v100,seed=2"), Path("run.json")])
    for call, said in [
        (lambda: gpuferry.compare(None, run), "not NoneType"),
        (lambda: gpuferry.diagnose([]), "list of words"),
        (lambda: gpuferry.diagnose("python train.py"), "pass its command as a list"),
        (gpuferry.Runs().outliers, "no runs"),
        (lambda: gpuferry.Runs([run]).outliers(only_bad=True), "among the result's rows"),
        (lambda: gpuferry.Runs([run]).ranking(prices={"a": 1}), "prices: .* not dict"),
    ]:
        with pytest.raises(gpuferry.InputError, match=said):
            call()


def test_a_stored_check_has_an_answer_and_a_stale_one_says_so(daemon):
    server = daemon(f"h100,width=4,busy-file={Path('busy').absolute()}")
    fleet = gpuferry.fleet([server.address])
    fleet.check().save("saved")
    Path("busy").touch()
    assert "GPU 0 fails" in fleet.check(max_age="7d")[0].answer
    server.stop()
    fleet.check().save("saved")
    (stale,) = gpuferry.load("saved")
    assert "The latest call gave no run: cannot reach" in str(stale).splitlines()[0]
    assert "stale" in Client()("runs show", stale.file).stderr


def test_a_replay_that_cannot_run_raises_with_what_the_trace_says(dead_address):
    with pytest.raises(gpuferry.ConnectError, match="no replay") as failure:
        gpuferry.diagnose(TRACE, server=dead_address)
    assert "accelerate" in failure.value.run.answer


def test_two_runs_are_compared_and_reported():
    before, after = check("v100"), check("v100,scale=0.7")
    change = gpuferry.compare(before, after)
    assert change.message.regression and change.message.before == "before"
    rows = change.to_pandas()
    assert "slower" in set(rows.outcome) and rows.simulated.all()
    with pytest.raises(gpuferry.InputError, match="any_order="):
        gpuferry.compare(after, before)
    assert not gpuferry.compare(after, before, any_order=True).message.regression
    page = gpuferry.report(before, after, output="~/change.html")
    assert page == Path("change.html").read_text() and "<iframe sandbox" in page._repr_html_()


def test_recipes_are_those_that_run_takes():
    assert {row["name"] for row in gpuferry.recipes().rows()} == set(gpuferry._spec.RECIPES)
    assert len(gpuferry.recipes("heat")) == 1


def test_a_fleet_is_judged_ranked_and_asked(daemon, dead_address):
    Path("token").write_text("s" * 32)
    kinds = [("h100", "big"), ("h100", "big"), ("h100,width=4", "big"), ("t4", "small")]
    servers = [
        daemon(f"{model},seed={i}", f"--label=instance={label}", "--token-file=token").address
        for i, (model, label) in enumerate(kinds)
    ]
    fleet = gpuferry.fleet([*servers, dead_address], token="s" * 32)
    before, runs = fleet.check(), fleet.check()
    nodes = runs.outliers().to_pandas()
    assert dict(zip(nodes.name, nodes.state, strict=True)) == {
        servers[2]: "needs-action",
        dead_address: "unknown",
    }
    Path("prices.csv").write_text("big,100\nsmall,0.5\n")
    assert [row["group"] for row in runs.ranking(group_by="instance").rows()] == ["big", "small"]
    assert runs.ranking(prices="prices.csv").to_pandas().query("by_cost").group.iloc[0] == "small"
    assert gpuferry.compare(before, runs).message.hosts == 4

    health = fleet.health(timeout=20)
    assert [row["fitness"] for row in health.rows()] == ["unfit", "unknown", "fit", "fit", "fit"]
    assert "3 fit, 1 unfit and 1 unknown" in repr(health) and "<table>" in health._repr_html_()
    assert fleet.history(since="1d").rows()[0]["host"] == servers[2]
    assert sorted(fleet.baseline().to_pandas().outcome) == [
        "held-back",
        *["marked"] * 3,
        "unreachable",
    ]
    assert fleet.top().to_pandas().traffic_state.dropna().size == 4
    assert fleet.devices().to_pandas().device_name.dropna().size == 4


def test_without_the_command_each_call_says_so_and_a_run_still_prints():
    run = check("v100")
    os.environ["PATH"] = os.path.dirname(sys.executable)
    for call in (gpuferry.recipes, gpuferry.fleet(["a"]).health, lambda: gpuferry.report(run)):
        with pytest.raises(gpuferry.InputError, match="needs the gpuferry command"):
            call()
    assert str(run).startswith(run.answer)


def test_hints_name_pythons_arguments():
    with pytest.raises(gpuferry.BusyError) as failure:
        check("v100,busy=0", when_busy="skip")
    assert 'when_busy="run"' in failure.value.hint
    for flags, arguments in [
        ("Check --kernel, --in and --out.", "Check kernel=, in_= and out=."),
        ("--prices: line 2", "prices: line 2"),
        (
            "lower --timeout, or start gpuferryd with --min-h2d",
            "lower timeout=, or start gpuferryd with --min-h2d",
        ),
        (
            "repair, then 'health --clear'; or pass --gpu",
            "repair, then 'health --clear'; or pass gpu=",
        ),
        ("a container needs --gpus all", "a container needs --gpus all"),
    ]:
        assert in_python_terms(flags) == arguments
