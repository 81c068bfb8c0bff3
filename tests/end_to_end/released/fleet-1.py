#!/usr/bin/env python3
"""Checks many hosts at once over the gRPC API, and lists their GPUs, slowest first.

    fleet.py gpu1:7461 gpu2:7461

It needs grpcio, and the stubs on PYTHONPATH (see docs/api.md). For TLS, set GPUFERRY_TLS_CA and
GPUFERRY_TOKEN. It exits 1 if a GPU fails or a host gives no answer; a busy host is no failure.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import grpc
from gpuferry.v1 import run_pb2, service_pb2, service_pb2_grpc


class Line(NamedTuple):
    bytes_per_second: float
    text: str
    bad: bool


def connect(host: str) -> grpc.Channel:
    if not (authority := os.environ.get("GPUFERRY_TLS_CA")):
        return grpc.insecure_channel(host)
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(Path(authority).read_bytes()),
        grpc.access_token_call_credentials(os.environ["GPUFERRY_TOKEN"].strip()),
    )
    return grpc.secure_channel(host, credentials)


def check(host: str) -> Iterator[Line]:
    request = service_pb2.ExecuteRunRequest(
        spec={"check": {}, "when_busy": "WHEN_BUSY_SKIP"}, cancel_on_disconnect=True
    )
    try:
        with connect(host) as channel:
            stub = service_pb2_grpc.BenchmarkServiceStub(channel)
            events = [response.event for response in stub.ExecuteRun(request, timeout=60)]
    except grpc.RpcError as error:
        yield Line(0, f"{host} gave no answer: {error.code().name}", bad=True)
        return
    for event in events:
        if event.finding.code == "verdict":
            verdict = event.finding.subject["verdict"]
            rate = event.finding.values["h2d_bytes_per_second"]
            text = f"{host} GPU {event.finding.gpu}: {verdict} at {rate / 1e9:.1f} GB/s"
            yield Line(rate, text + (" (simulated)" if event.simulated else ""), verdict == "fail")
        elif event.ended.HasField("error"):
            busy = event.ended.state == run_pb2.RUN_STATE_BUSY
            yield Line(0, f"{host} {event.ended.error.message}", bad=not busy)


def main(hosts: list[str]) -> int:
    if not hosts:
        print(__doc__, file=sys.stderr)
        return 2
    with ThreadPoolExecutor(max_workers=256) as pool:
        answers = pool.map(lambda host: list(check(host)), hosts)
    lines = sorted(line for answer in answers for line in answer)
    for line in lines:
        print(line.text)
    return int(any(line.bad for line in lines))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
