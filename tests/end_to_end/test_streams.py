"""Runs and their watchers outlive each other."""

import json
import os
import signal
import socket
import threading
from contextlib import suppress

from programs import ENDLESS, QUICK, Client, api, events_until, wait_for

CHECK = {"check": {}}


class Relay:
    """Passes connections on to a daemon, until they are cut."""

    def __init__(self, address):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.open = []
        threading.Thread(target=self.serve, args=[address], daemon=True).start()

    def serve(self, address):
        while True:
            near = self.listener.accept()[0]
            far = socket.create_connection(tuple(address.split(":")))
            self.open += [near, far]
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink):
        with suppress(OSError):
            while block := source.recv(65536):
                sink.sendall(block)

    def cut(self):
        connections, self.open = self.open, []
        for each in connections:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def test_the_client_resumes_after_lost_connections_without_gap_or_repeat(daemon):
    server = daemon("v100,pace=1")
    relay = Relay(server.address)
    events = []
    with Client("--server", relay.address).start(ENDLESS) as process:
        for _ in range(3):
            events += events_until(process, "measurement")
            relay.cut()
            assert "reconnecting" in process.stderr.readline()
            stored = int(server.show("last")["last_sequence"])
            while int(events[-1]["sequence"]) <= stored:
                events += events_until(process, "measurement")
        server.client("runs cancel last")
        events += events_until(process, "ended")
    kept = server.client("runs show last --format jsonl").stdout.splitlines()
    assert events == [json.loads(line) for line in kept]


def test_a_run_outlives_its_client(daemon, home):
    (home / "busy").touch()
    server = daemon(f"v100,busy-file={home}/busy")
    with server.client.start(QUICK) as process:
        events_until(process, "waiting")
        process.kill()
    (home / "busy").unlink()
    assert server.ended("last")["state"] == "RUN_STATE_SUCCEEDED"


def test_a_retried_request_makes_one_run_even_after_a_restart(daemon):
    server = daemon()
    request = api.CreateRunRequest(spec=CHECK, request_id="once")
    first = server.stub().CreateRun(request).run.id
    server.stop()
    server.start()
    assert server.stub().CreateRun(request).run.id == first
    assert len(server.client.json("runs list")["runs"]) == 1


def test_waiting_runs_show_their_place_and_move_up(daemon):
    server = daemon("v100,busy=0")
    first, second, third = (server.client.detach(QUICK) for _ in range(3))
    wait_for(lambda: "start_time" in server.show(first))
    assert server.show(third)["waiting"]["queue_position"] == 2
    assert server.series("gpuferry_queued_runs") == [2]
    server.client("runs cancel", second)
    assert server.show(third)["waiting"]["queue_position"] == 1


def test_idle_watchers_hold_no_thread(daemon):
    server = daemon("v100,busy=0")
    stub, request = server.stub(), api.WatchRunRequest(id=server.client.detach(QUICK))
    streams = [stub.WatchRun(request) for _ in range(300)]
    assert all(next(stream).event.sequence == 1 for stream in streams)
    assert len(os.listdir(f"/proc/{server.process.pid}/task")) < 50 + 4 * min(os.cpu_count(), 32)
    server.client("runs cancel last")
    assert all(list(stream)[-1].event.HasField("ended") for stream in streams)


def test_a_watcher_that_reads_nothing_holds_up_neither_a_run_nor_a_stop(daemon, home):
    (home / "busy").touch()
    server = daemon(f"v100,busy-file={home}/busy")
    with server.client.start("run transfer --sizes 1000..9000:400") as stalled:
        events_until(stalled, "waiting")
        stalled.send_signal(signal.SIGSTOP)
        try:
            (home / "busy").unlink()
            assert len(server.ended("last")["measurements"]) == 1600
            assert server.stop() == 0
        finally:
            stalled.kill()


def test_a_run_too_large_for_one_message_is_paged(daemon):
    server = daemon()
    traced = (
        "run overlap --workload add --jobs 256 --sizes 64..1024:48 --strategy pinned,pageable,lanes"
    )
    result = server.client.json(traced, "--min-samples=1", "--case-time=0")
    assert server.stub().GetRun(api.GetRunRequest(id=result["id"])).next_page_token
    assert server.show("last") == result
