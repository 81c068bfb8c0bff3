"""Around a diagnosis: where it is replayed, comparing two, and its report."""

import gzip
import json
import os
import re

import pytest
from bad_luck import unshare
from golden import assert_golden
from made_traces import Program, save_nsight, serial
from programs import Client, finding, run
from pytest import approx

client = Client()


def pinned(p):
    p.host(100)
    p.send(12_400_000, pageable=False)
    p.kernel(8000)
    p.receive(4, pageable=False)
    p.wait()


@pytest.fixture
def traces():
    return Program().repeat(6, serial).save("a.json"), Program().repeat(6, pinned).save("b.json")


def test_compare_says_what_changed_between_two_programs(traces):
    assert_golden("compare-programs", client("compare", *traces).stdout)
    comparison = client.json("compare", *traces)
    (time,) = comparison["cases"]
    assert (time["before_seconds"], time["after_seconds"]) == approx((0.0181, 0.0091), rel=0.01)
    assert comparison["after_split"]["exposed_copy_seconds"] == approx(0.001, rel=0.03)
    assert client.json("compare", *traces[::-1], status=1)["regression"]
    assert client.json("compare a.json a.json")["cases"][0]["outcome"] == "OUTCOME_SAME"


def test_traces_and_saved_diagnoses_compare_alike(traces, home):
    (home / "a.gz").write_bytes(gzip.compress((home / "a.json").read_bytes()))
    (home / "offline.json").write_text(client("diagnose --offline --format json a.json").stdout)
    for name, trace in (("replayed.json", "a.json"), ("after.json", "b.json")):
        (home / name).write_text(client("--simulate v100 diagnose --format json", trace).stdout)
    export = save_nsight([Program().repeat(6, serial)])
    expected = client.json("compare", *traces)["cases"][0]["change"]
    for before in ("a.gz", export, "offline.json", "replayed.json"):
        assert client.json("compare", before, "after.json")["cases"][0]["change"] == approx(
            expected
        )
    # Two replays of one recording compare their machines.
    assert len(client.json("compare replayed.json replayed.json")["cases"]) > 1


def test_what_cannot_be_compared_is_no_pass(traces, home):
    once = Program().repeat(1, pinned).save("once.json")
    assert client.json("compare a.json", once, status=4)["doubts"]
    tenfold = Program().repeat(6, lambda p: [p.repeat(10, serial), p.receive(8)]).save("ten.json")
    for pair in (("a.json", tenfold), (tenfold, "a.json")):
        assert not client.json("compare", *pair, status=4).get("cases")
    (home / "check.json").write_text(client("--simulate v100 check --format json").stdout)
    assert "only the first" in client("compare a.json check.json", status=2).stderr
    (home / "cut.json").write_bytes((home / "a.json").read_bytes()[:-99])
    assert "cut short" in client("compare a.json cut.json", status=2).stderr


def test_saved_runs_are_not_taken_for_a_recording(home):
    for folder in ("before", "after"):
        (home / folder).mkdir()
        saved = client("--simulate v100 check --format json").stdout
        (home / folder / "process-01.json").write_text(saved)
    assert client.json("compare before after")["hosts"] == 1


def test_a_report_draws_where_the_time_goes_and_a_step_before_and_after(traces, home):
    (home / "run.json").write_text(client("--simulate v100 diagnose --format json a.json").stdout)
    page = client("report run.json -o -").stdout
    bars = re.findall(
        r"<title>(?:copies that overlap no kernel|kernels|idle GPU): .*?\((.*?)\)<", page
    )
    assert bars == ["55%", "44%", "0.6%"]
    drawn = set(re.findall(r'data-series="(.*?)"', page))
    assert drawn == {"unchanged", "gpuferry accelerate", "send a step ahead"}
    for inputs, count in ((["a.json"], 1), (traces, 2)):
        assert client("report -o -", *inputs).stdout.count("<title>kernels: ") == count


def replayed_gpu(client, trace, *more):
    return client.json("diagnose", trace, *more)["measurements"][0].get("gpu", 0)


def test_the_replay_is_on_the_gpu_of_that_number(daemon):
    trace = Program(device=2).repeat(6, serial).save()
    four = daemon("v100,gpus=4").client
    assert replayed_gpu(four, trace) == replayed_gpu(Client("--simulate=v100,gpus=4"), trace) == 2
    assert replayed_gpu(four, trace, "--gpu=3") == 3
    assert replayed_gpu(daemon("v100,gpus=2").client, trace) == 0
    os.environ["CUDA_VISIBLE_DEVICES"] = "3,0,1"
    assert replayed_gpu(four, trace) == 1


def test_the_replay_is_on_the_gpu_with_the_recorded_uuid(daemon, home):
    server = daemon("v100,gpus=4")
    events = Program(device=1).repeat(6, serial).events()
    ours = server.client.json("devices")["environment"]["devices"][3]["uuid"]
    for uuid, gpu in ((ours, 3), ("GPU-of-another-machine", 0)):
        note = {"ph": "M", "cat": "gpuferry_gpu", "name": uuid, "pid": 100, "args": {"device": 1}}
        (home / "t.json").write_text(json.dumps([note, *events]))
        assert replayed_gpu(server.client, "t.json") == gpu


def test_with_no_daemon_named_or_running_a_private_one_replays(traces, home):
    # In a network of its own, nothing can be listening at the default address.
    command = [*unshare("--net"), *client.command("diagnose --format=json a.json")]
    os.environ["GPUFERRYD_SIMULATE"] = "v100"
    assert finding(json.loads(run(*command).stdout), "fix")
    (home / "gpuferryd.service").touch()
    os.environ["GPUFERRY_UNIT_DIR"] = str(home)
    assert "cannot reach" in run(*command, status=3).stderr
