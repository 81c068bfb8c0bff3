"""The history outlasts wrong clocks, damage, a full disk and a home folder that hosts share."""

import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import damage
import pytest
from bad_luck import YEAR, ShiftedClock, SmallDisk, on_host, preloading
from programs import BIN, QUICK, Client, run, wait_for

LARGE = "run transfer --memory pinned --direction h2d --min-samples 1 --case-time 0 --sizes"


def ids(client):
    return [each["id"] for each in client.json("runs list --limit 0")["runs"]]


def state_of(server):
    lines = [x for x in server.scrape().splitlines() if x.startswith("gpuferry_history_state")]
    (state,) = [line.split('"')[1] for line in lines if line.endswith(" 1")]
    return state


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("jump", [2 * YEAR, -40 * YEAR])
def test_a_jump_of_the_clock_loses_no_run(daemon, home, jump, restart):
    clock = ShiftedClock(home)
    server = daemon("v100", "--keep-runs=5", prefix=clock.prefix)
    made = []
    for ahead in (0, 0, jump, jump, 0, 0):
        clock.set(ahead)
        if restart:
            server.stop()
            server.start()
        made.insert(0, server.client.json("check"))
    assert made[2]["create_time"][:4] != made[0]["create_time"][:4]
    # The run that goes is the first, whatever its time says.
    wait_for(lambda: ids(server.client) == [each["id"] for each in made[:5]])
    recent = server.client.json("runs list --since 1h")["runs"]
    assert {made[i]["id"] for i in (0, 1, 4)} <= {each["id"] for each in recent}


def test_runs_still_expire(daemon):
    client = daemon("v100", "--keep-for=1ms").client
    first = client.detach(QUICK)
    wait_for(lambda: client.detach(QUICK) and first not in ids(client))


@pytest.mark.parametrize("jump", [2 * YEAR, -40 * YEAR])
def test_a_check_of_unknown_age_is_not_recent_and_neither_is_the_one_before(daemon, home, jump):
    clock = ShiftedClock(home)
    server = daemon(f"v100,busy-file={home}/busy", prefix=clock.prefix)
    (home / "hosts").write_text(server.address)

    def fleet_check_while_busy(status):
        (home / "busy").touch()
        Client()("fleet check --hosts hosts --max-age 1h", status=status)
        (home / "busy").unlink()

    server.client("check")
    fleet_check_while_busy(status=0)
    clock.set(jump)
    server.client("check")
    clock.set(0)
    fleet_check_while_busy(status=5)


@pytest.mark.slow
def test_no_zeroed_page_gives_a_silent_loss_or_a_verdict(home):
    history = damage.Damage(home)
    pages = [*range(5), *range(5, history.pages, 9)]
    assert {"nothing lost", "parts of runs lost, and named"} <= set(map(history.survive, pages))


@pytest.mark.parametrize("harm", ["empty", "missing"])
def test_a_history_that_has_gone_is_reported_until_that_is_accepted(daemon, harm):
    server = daemon()
    server.client("check")
    server.stop()
    path = server.folder / "history.db"
    path.write_bytes(b"") if harm == "empty" else path.unlink()
    for _ in range(2):
        server.start()
        assert f"its file was {harm}" in server.client("check").stderr
        assert "is incomplete" in Client()("fleet check --hosts -", input=server.address).stderr
        assert state_of(server) == "incomplete"
        server.stop()
    (server.folder / "history.db-loss").unlink()
    server.start()
    assert (server.client("check").stderr, state_of(server)) == ("", "ok")


def test_damage_under_a_running_daemon_is_its_own_trouble_and_it_can_rescue_itself(daemon):
    server = daemon("v100", "--auto-rescue")
    first = server.client.json("check")["id"]
    with closing(sqlite3.connect(server.folder / "history.db", isolation_level=None)) as database:
        database.execute("UPDATE checks SET body = zeroblob(100)")
    error = server.client.json("check", status=4)["error"]
    assert (error["reason"], error["fault"]) == ("ERROR_REASON_HISTORY_DAMAGED", "FAULT_GPUFERRY")
    assert server.client.json("devices")["history"]["state"] == "HISTORY_STATE_DAMAGED"
    assert state_of(server) == "damaged" and server.series("gpuferry_check_verdict") != [2]
    assert "is using the state folder" in run(*server.command, "--rescue", status=1).stderr
    server.stop()
    server.start()
    assert [check["run_id"] for check in server.client.json("history")["checks"]] == [first]
    server.client("check")


def test_a_rescue_that_is_killed_at_any_rename_loses_no_run(daemon, home):
    server = daemon()
    made = [server.client.json("check")["id"] for _ in range(3)][::-1]
    server.stop()
    with closing(sqlite3.connect(server.folder / "history.db", isolation_level=None)) as database:
        database.execute("UPDATE checks SET body = zeroblob(100)")
    for rename in itertools.count(1):
        state = shutil.copytree(server.folder, home / f"state{rename}")
        killer = preloading("kill_at_rename", f"KILL_AT_RENAME={rename}", "KILL_WITH=9")
        rescue = run(*killer, BIN / "gpuferryd", f"--state-dir={state}", "--rescue", status=None)
        started = daemon("v100", "--auto-rescue", folder=state)
        assert ids(started.client) == made and state_of(started) == "ok", rename
        assert (state / "damaged-1/history.db").exists() and not list(state.glob("*-rescue*"))
        started.stop()
        if rescue.returncode != -signal.SIGKILL:
            break
    assert rename > 8 and rescue.returncode == 0


def fill_with_runs(client, sizes):
    while (done := client(LARGE, sizes, status=None)).returncode == 0:
        pass
    assert done.returncode == 4 and "runs delete" in done.stderr


@pytest.mark.parametrize("sizes", ["1000..2000:400", "1000..9000:4000"])
def test_deleting_runs_makes_room_in_a_history_that_has_filled_its_disk(daemon, home, sizes):
    with SmallDisk(home / "disk", "2m") as disk:
        server = daemon("v100", folder=home / "disk", prefix=disk.prefix)
        fill_with_runs(server.client, sizes)
        assert state_of(server) == "unwritable"
        disk.fill()
        stored = ids(server.client)
        for run_id in stored[-2:]:
            server.client("runs delete", run_id)
        assert ids(server.client) == stored[:-2]
        server.client("check")
        assert state_of(server) == "ok"
        server.stop()


def test_a_lower_retention_makes_room_too_and_the_daemon_starts_on_a_full_disk(daemon, home):
    with SmallDisk(home / "disk", "2m") as disk:
        server = daemon("v100", folder=home / "disk", prefix=disk.prefix)
        fill_with_runs(server.client, "1000..2000:400")
        server.stop()
        disk.fill()
        server = daemon("v100", "--keep-runs=3", folder=home / "disk", prefix=disk.prefix)
        wait_for(lambda: len(ids(server.client)) == 3)
        server.client("check")
        server.stop()


def test_private_daemons_keep_the_reserve_from_whatever_fills_the_disk(home):
    with SmallDisk(home / "disk", "2m") as disk:
        private = [*disk.prefix, "env", f"XDG_STATE_HOME={home}/disk", BIN / "gpuferry"]
        run(*private, "--simulate=v100", "check")
        held = []
        for _ in range(6):
            disk.fill()
            run(*private, "--simulate=v100", "runs", "list")
            held.append((disk.seen / "gpuferry/local/history.db-reserve").stat().st_size)
        assert held[-1] == held[2] > 0
        run(*private, "--simulate=v100", "runs", "delete", "last")


def test_a_limit_on_file_size_is_a_full_disk(daemon):
    server = daemon()
    server.client(QUICK)
    server.stop()
    server.start()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (400_000, 400_000))
    fill_with_runs(server.client, "1000..2000:100")
    for run_id in ids(server.client)[-3:]:
        server.client("runs delete", run_id)
    server.client("check")


def test_hosts_that_share_a_home_folder_each_have_a_history_and_a_daemon(home):
    def on(host, words):
        return run(*on_host(host), *Client("--simulate=v100").command(words, "--format=json"))

    # As a release left it.
    first = Client("--simulate=v100").json("check")["id"]
    (home / ".local/state/gpuferry/local/host").unlink()

    assert [each["id"] for each in json.loads(on("a", "runs list").stdout)["runs"]] == [first]
    bridge = [*on_host("a"), BIN / "gpuferry", "--simulate=v100", "bridge"]
    with subprocess.Popen(bridge, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as still_on_a:
        assert b"private" in still_on_a.stdout.readline()
        other = on("b", "check")
    assert "that of the host 'a'" in other.stderr
    assert json.loads(other.stdout)["environment"]["host"] == "b"
    for host, run_id in (("a", first), ("b", json.loads(other.stdout)["id"])):
        listed = on(host, "runs list")
        assert [each["id"] for each in json.loads(listed.stdout)["runs"]] == [run_id]
        assert listed.stderr == ""


@pytest.mark.parametrize("name", ["a,b", "a b", "a%2Cb", "a?b#c", "é;&=", "x" * 120])
def test_a_private_daemon_works_in_any_state_folder(home, name):
    Client("--simulate=v100")(QUICK, env=os.environ | {"XDG_STATE_HOME": str(home / name)})
