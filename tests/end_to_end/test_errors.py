"""Errors and verdicts as programs read them: a reason, whose fault it is, and a hint."""

import os
import re
import shutil

import grpc
import pytest
from programs import BIN, ENDLESS, Client, api, finding, run

from gpuferry.v1 import error_pb2  # isort: skip


@pytest.mark.parametrize(
    ("machine", "words", "reason", "fault"),
    [
        ("fault=corrupt", "check", "WRONG_DATA", "GPU"),
        ("fault=sticky", "check", "GPU_ERROR", "GPU"),
        ("fault=crash", "check", "WORKER_CRASHED", "GPUFERRY"),
        ("fault=oom", "check", "OUT_OF_RESOURCES", "REQUEST"),
        ("pace=1", ENDLESS + " --timeout 100ms", "TIMEOUT", "REQUEST"),
        ("engines=1", "run transfer --direction duplex", "UNSUPPORTED", "REQUEST"),
    ],
)
def test_a_failed_run_says_whose_fault_it_was(daemon, machine, words, reason, fault):
    server = daemon(f"v100,{machine}")
    (line,) = re.findall(r"^fault: .*", server.client(words, status=4).stderr, re.M)
    assert re.search(r"GPU\b|gpuferry|request", line)[0].upper() == fault
    error = server.show("last")["error"]
    assert (error["reason"], error["fault"]) == (f"ERROR_REASON_{reason}", f"FAULT_{fault}")
    assert "hint" not in error["message"]


def test_a_busy_gpu_is_nobodys_fault():
    error = Client("--simulate", "v100,busy=0").json("check --when-busy skip", status=5)["error"]
    assert error["reason"] == "ERROR_REASON_GPU_BUSY" and "fault" not in error


def test_a_missing_worker_is_our_own_fault(home):
    for program in ("gpuferry", "gpuferryd"):
        shutil.copy(BIN / program, home)
    no_path = os.environ | {"PATH": str(home)}
    words = ["--simulate=v100", "devices", "--format=json"]
    assert "FAULT_GPUFERRY" in run(home / "gpuferry", *words, status=4, env=no_path).stdout


def test_an_rpc_error_has_its_detail_in_the_trailing_metadata(daemon):
    stub = daemon().stub()
    watch = stub.WatchRun(api.WatchRunRequest(id="nosuch"))
    for call in (lambda: stub.GetRun(api.GetRunRequest(id="nosuch")), lambda: next(watch)):
        with pytest.raises(grpc.RpcError) as refusal:
            call()
        trailers = dict(refusal.value.trailing_metadata())
        detail = error_pb2.ErrorDetail.FromString(trailers["gpuferry-error-bin"])
        assert detail.reason == error_pb2.ERROR_REASON_RUN_NOT_FOUND
        assert detail.fault == error_pb2.FAULT_REQUEST
        assert refusal.value.details() == f"{detail.message}\nhint: {detail.hint}"


def test_a_verdict_and_its_cause_are_enums():
    client = Client("--simulate", "v100,generation=2,uplink=hidden")
    verdict = finding(client.json("check"), "verdict")
    record = client.json("history")["checks"][0]
    for each in (verdict, record):
        assert each["verdict"] == "VERDICT_WARN"
        assert each["likely_cause"] == "CAUSE_LINK_TRAINED_DOWN"


def test_a_fleet_says_whose_fault_each_failure_was(daemon, home, dead_address):
    hosts = [daemon(f"v100,fault={fault}").address for fault in ("corrupt", "crash")]
    (home / "hosts").write_text("\n".join([*hosts, dead_address]))
    rows = Client().json("fleet check --hosts hosts --out saved", status=4)["rows"]
    faults = {row["host"]: row.get("fault") for row in rows}
    assert faults == {hosts[0]: "FAULT_GPU", hosts[1]: "FAULT_GPUFERRY", dead_address: None}
    nodes = Client().json("fleet compare saved", status=4)["nodes"]
    assert {node["host"]: node.get("fault") for node in nodes} == faults
    assert [node["host"] for node in nodes if node["state"] == "NODE_STATE_NEEDS_ACTION"] == hosts[
        :1
    ]
