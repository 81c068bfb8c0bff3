"""`fleet --out` and Python's `save` never trade a host's run for one that says less."""

import json
import signal
from pathlib import Path

import pytest
from programs import Client, wait_for

import gpuferry

client = Client()


def saved(server):
    return json.loads(Path(f"saved/{server.address}.json").read_text())


@pytest.fixture(params=["command", "python"])
def check(request):
    def by_command(server):
        client("fleet check --hosts - --out saved", input=server.address, status=None)
        return saved(server)

    def by_python(server):
        gpuferry.fleet([server.address]).check().save("saved")
        return saved(server)

    return {"command": by_command, "python": by_python}[request.param]


def is_kept(earlier, now):
    return now.pop("missed_call")["error"]["message"] and now == earlier


@pytest.mark.parametrize(("keys", "status"), [("", 5), (",width=4", 1), (",fault=corrupt", 4)])
def test_a_host_that_is_now_busy_keeps_its_run_and_any_fault(daemon, home, check, keys, status):
    server = daemon(f"v100,busy-file={home}/busy{keys}")
    earlier = check(server)
    Path("busy").touch()
    assert is_kept(earlier, check(server))
    bad = client("fleet compare saved --only-bad", status=status).stdout
    assert bad.split() == [server.address] * bool(keys)
    Path("busy").unlink()
    later = check(server)
    assert later["id"] != earlier["id"] and "missed_call" not in later


def test_a_failing_gpu_that_is_now_busy_does_not_vanish_among_passing_ones(daemon, home, check):
    machine, options = "v100,gpus=2,slow=1,slow-scale=0.3", {"listen": "unix:daemon.sock"}
    server = daemon(machine, folder=home / "state", **options)
    earlier = check(server)
    server.stop()
    assert is_kept(earlier, check(daemon(f"{machine},busy=1", folder=home / "state", **options)))
    assert client("fleet compare saved --only-bad", status=1).stdout.split() == [server.address]


def test_ctrl_c_spoils_neither_the_run_under_way_nor_those_not_begun(daemon, home):
    servers = [daemon(f"v100,width=4,busy-file={home}/busy") for _ in range(2)]
    Path("hosts").write_text("\n".join(server.address for server in servers))
    words = "fleet check --hosts hosts --out saved --parallel 1 --when-busy wait --timeout 1h"
    client(words, status=1)
    earlier = [saved(server) for server in servers]
    Path("busy").touch()
    with client.start(words) as process:
        wait_for(lambda: len(servers[0].client.json("runs list")["runs"]) == 2)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert all(map(is_kept, earlier, map(saved, servers)))
    assert len(client("fleet compare saved --only-bad", status=1).stdout.split()) == 2
