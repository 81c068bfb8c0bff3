"""A history of format 1 becomes one of format 2, and loses nothing whatever happens meanwhile."""

import itertools
import json
import shutil
import signal
import subprocess

import pytest
from bad_luck import SmallDisk, preloading
from programs import BIN, api, run, runs, stop
from stored import RELEASED, RELEASES, holds, open_history, remove_typed_fields, restore_history

from gpuferry.v1 import check_pb2, measurement_pb2

# Each table's column of records, and their type.
RECORDS = {
    "runs": ("summary", runs.Run),
    "events": ("body", runs.Event),
    "checks": ("body", check_pb2.CheckRecord),
    "latest": ("body", measurement_pb2.Measurement),
}
CHECKSUM_TAG, CHECKSUM_BYTES = b"\xfd\x7f", 6
SERVE = ["--simulate=v100", "--listen=127.0.0.1:0", "--metrics-listen=off", "--keep-for=5000w"]


def parse(table, record):
    message = RECORDS[table][1].FromString(record)
    message.DiscardUnknownFields()
    return message


def rows_in(folder):
    """Every row of every table, with its record parsed."""
    tables = {}
    with open_history(folder) as database:
        for table in [*RECORDS, "labels"]:
            rows = database.execute(f"SELECT * FROM {table}")
            tables[table] = [[parse(table, x) if type(x) is bytes else x for x in r] for r in rows]
    return tables


def format_of(folder):
    with open_history(folder) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def as_first_written(table, record):
    """A record of 0.2.0 without its checksum, and without the fields that 0.1.0 gave as text."""
    message = RECORDS[table][1].FromString(record[CHECKSUM_BYTES:])
    if table != "events":
        remove_typed_fields(message)
    elif message.WhichOneof("kind") in ("finding", "measurement"):
        remove_typed_fields(getattr(message, message.WhichOneof("kind")))
    return message.SerializeToString()


def old_history(folder, copies=0):
    """0.2.0's runs as 0.1.0 would have stored them, and the rows that they should become.

    The fixture of 0.1.0 has only a check that passed, so it leaves most of the migration unused.
    """
    restore_history("0.2.0", folder)
    with open_history(folder) as database:
        # More runs, so that the migration takes several transactions.
        for copy in range(1, copies + 1):
            columns = (
                "created, simulated, experiment, recipe, state, 0, last_sequence, measurements"
            )
            database.execute(
                f"INSERT INTO runs SELECT -?1, 'copy' || ?1, NULL, {columns}, summary FROM runs "
                "WHERE serial = 2",
                [copy],
            )
            database.execute(
                "INSERT INTO events SELECT -?, sequence, body FROM events WHERE run = 2", [copy]
            )
    expected = rows_in(folder)
    with open_history(folder) as database:
        database.create_function("as_first_written", 2, as_first_written)
        for table, (column, _) in RECORDS.items():
            database.execute(
                f"UPDATE {table} SET {column} = as_first_written(?, {column})", [table]
            )
        database.execute("DELETE FROM sqlite_sequence WHERE name = 'synced changes'")
    (folder / "history.db-mark").unlink()
    assert rows_in(folder) != expected
    return expected


def start_and_stop(folder, *prefix):
    """Returns the daemon's exit status and its log."""
    command = [*prefix, BIN / "gpuferryd", f"--state-dir={folder}", *SERVE]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        status = stop(process) if process.stdout.readline() else process.wait()
        return status, process.stderr.read()


def assert_migrates(folder, expected):
    status, log = start_and_stop(folder)
    assert status == 0, log
    assert format_of(folder) == 2 and rows_in(folder) == expected
    assert not (folder / "history.db-loss").exists()


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_history_opens_whole(release, daemon, home):
    before = rows_in(restore_history(release, home / "state"))
    server = daemon("v100", "--keep-for=5000w", folder=home / "state")
    stub = server.stub()

    def assert_same(new, old):
        """`new` may have more fields."""
        assert all(getattr(new, field.name) == value for field, value in old.ListFields())

    listed = stub.ListRuns(api.ListRunsRequest()).runs
    assert [(x.id, x.baseline) for x in listed] == [
        (row[1], row[8]) for row in before["runs"][::-1]
    ]
    ids = {row[0]: row[1] for row in before["runs"]}
    events = [x.event for i in ids.values() for x in stub.WatchRun(api.WatchRunRequest(id=i))]
    for new, (_, _, old) in zip(events, before["events"], strict=True):
        kind = old.WhichOneof("kind")
        assert (new.run_id, new.sequence, new.time) == (old.run_id, old.sequence, old.time)
        assert_same(getattr(new, kind), getattr(old, kind))
    checks = stub.ListChecks(api.ListChecksRequest()).checks
    for new, old in zip(checks, [row[5] for row in before["checks"][::-1] if row[3]], strict=True):
        assert_same(new, old)
    for serial, key, value in before["labels"]:
        assert stub.ListRuns(api.ListRunsRequest(labels={key: value})).runs[0].id == ids[serial]

    saved = json.loads((RELEASED / release / "check.json").read_text())
    assert holds(server.show(saved["id"]), saved)
    assert checks[-1].baseline
    assert server.series("gpuferry_check_verdict", gpu=0) == [checks[0].verdict - 1]
    assert server.client.json("devices")["history"]["state"] == "HISTORY_STATE_OK"
    assert server.client.json("check", status=None)["state"] == "RUN_STATE_SUCCEEDED"


def test_each_record_gets_a_checksum_and_the_fields_that_it_is_too_old_to_have(home):
    assert_migrates(home / "state", old_history(home / "state"))
    with open_history(home / "state") as database:
        for table, (column, _) in RECORDS.items():
            records = database.execute(f"SELECT {column} FROM {table}").fetchall()
            assert {record[:2] for (record,) in records} == {CHECKSUM_TAG}
    assert "upgrading" not in start_and_stop(home / "state")[1]


def test_wrong_data_that_had_no_checks_record_gets_one(daemon, home):
    old_history(home / "state")
    with open_history(home / "state") as database:
        # 0.1.0 gave that run no verdict either.
        database.execute("DELETE FROM checks WHERE run = 7")
        where = "WHERE (run, sequence) = (7, 7)"
        event = parse("events", *database.execute(f"SELECT body FROM events {where}").fetchone())
        assert event.finding.subject["cause"] == "wrong-data"
        event.finding.Clear()
        database.execute(f"UPDATE events SET body = ? {where}", [event.SerializeToString()])
    server = daemon("v100", "--keep-for=5000w", folder=home / "state")
    causes = [check.get("likely_cause") for check in server.client.json("history")["checks"]]
    assert causes.count("CAUSE_WRONG_DATA") == 1
    assert server.series("gpuferry_check_cause_info", cause="wrong-data") == [1]


@pytest.mark.slow
def test_a_migration_that_is_killed_at_any_write_or_sync_loses_nothing(home):
    expected = old_history(home / "original", copies=12)
    states = set()
    for write in itertools.count(1):
        state = shutil.copytree(home / "original", home / "state")
        status, _ = start_and_stop(state, *preloading("kill_at_write", f"KILL_AT_WRITE={write}"))
        # Reading would recover the log, which is the next daemon's job.
        killed = shutil.copytree(state, home / "killed", ignore=shutil.ignore_patterns("*-reserve"))
        with open_history(killed) as database:
            query = "SELECT count(*) FROM runs WHERE substr(summary, 1, 2) = ?"
            states.add((format_of(killed), *database.execute(query, [CHECKSUM_TAG]).fetchone()))
        assert_migrates(state, expected)
        shutil.rmtree(state)
        shutil.rmtree(killed)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and states == {(1, 0), (1, 16), (1, 19), (2, 19)}


def test_a_migration_without_room_says_so_and_goes_on_once_there_is_some(home):
    expected = old_history(home / "original", copies=12)
    with SmallDisk(home / "disk", "2m") as disk:
        state = shutil.copytree(home / "original", disk.seen / "state")
        disk.fill()
        refusals = []
        while (outcome := start_and_stop(home / "disk/state", *disk.prefix))[0] != 0:
            refusals.append(outcome)
            with (disk.seen / "filler").open("r+b") as filler:
                filler.truncate(filler.seek(-16384, 2))
        assert all(status == 1 and "free" in log for status, log in refusals)
        assert any("no room to upgrade" in log for _, log in refusals)
        assert_migrates(shutil.copytree(state, home / "after"), expected)


def test_a_history_that_needs_no_rewriting_migrates_on_a_full_disk(home):
    expected = rows_in(restore_history("0.2.0", home / "original"))
    with SmallDisk(home / "disk", "2m") as disk:
        state = restore_history("0.2.0", disk.seen / "state")
        (state / "history.db-reserve").write_bytes(bytes(400_000))
        disk.fill()
        assert start_and_stop(home / "disk/state", *disk.prefix)[0] == 0
        after = shutil.copytree(state, home / "after")
    assert format_of(after) == 2 and rows_in(after) == expected


@pytest.mark.parametrize("harm", ["header", "event"])
def test_a_damaged_history_of_format_1_is_left_alone_and_then_rescued(harm, home):
    state = home / "state"
    expected = old_history(state)
    if harm == "header":
        with (state / "history.db").open("r+b") as file:
            file.write(bytes(4096))
    else:
        with open_history(state) as database:
            database.execute(
                "UPDATE events SET body = zeroblob(900) WHERE (run, sequence) = (2, 4)"
            )
    damaged = (state / "history.db").read_bytes()
    status, log = start_and_stop(state)
    assert status == 1 and "gpuferryd --rescue" in log
    assert (state / "history.db").read_bytes() == damaged

    run(BIN / "gpuferryd", f"--state-dir={state}", "--rescue")
    assert format_of(state) == 2 and start_and_stop(state)[0] == 0
    rescued = rows_in(state)
    # A rescue makes each check's record anew from its run, so it has the figures added since.
    for *_, check in rescued["checks"]:
        for figure in ("pageable_h2d", "pageable_d2h", "duplex"):
            check.ClearField(f"{figure}_bytes_per_second")
    if harm == "event":
        assert rescued["runs"][1][7] == runs.RUN_STATE_FAILED
        for tables in (rescued, expected):
            del tables["runs"][1], tables["latest"]
            tables["events"] = [row for row in tables["events"] if row[0] != 2]
    assert rescued == expected


def test_a_newer_format_is_refused_untouched_and_is_not_taken_for_damage(home):
    state = restore_history("0.2.0", home / "state")
    with open_history(state) as database:
        database.execute("PRAGMA user_version = 3")
    before = (state / "history.db").read_bytes()
    for options in (SERVE, [*SERVE, "--auto-rescue"], ["--rescue"]):
        said = run(BIN / "gpuferryd", f"--state-dir={state}", *options, status=1).stderr
        assert "has format 3, from a newer gpuferry; this one reads up to format 2" in said
    assert (state / "history.db").read_bytes() == before and not list(state.glob("damaged*"))


def test_each_gpu_keeps_its_state_cause_since_and_usual_level(daemon, home):
    """0.2.0 left these GPUs fit, unfit, suspect, mended, warned of and lost."""
    folder = restore_history("0.2.0/sick", home / "state")
    before = json.loads((RELEASED / "0.2.0/sick/health.json").read_text())
    latest = {}
    for *_, uuid, _, _, check in rows_in(folder)["checks"]:
        latest[uuid] = check
    options = ["--stale-after=5000w", "--keep-for=5000w"]
    server = daemon("v100,gpus=8,lost=7,scale=0.6", *options, folder=folder)
    for each in server.client.json("runs list --limit 0")["runs"]:
        server.client("runs delete", each["id"])

    after = server.stub().GetHealth(api.GetHealthRequest()).health
    assert holds(server.client.json("health", status=1)["gpus"], before["gpus"])
    assert [gpu.index for gpu in after.gpus if gpu.needs_action] == [1, 3, 4, 5, 6, 7]
    for gpu in filter(lambda gpu: gpu.needs_action, after.gpus):
        check = latest[gpu.uuid]
        since = check.bad_since_time if check.HasField("bad_since_time") else check.time
        assert gpu.spell.start_time == since, gpu
    # With no run left, only the record can know that GPU 0 used to be faster.
    found = server.client.json("check --gpu 0", status=1)["findings"]
    (verdict,) = [each for each in found if each["code"] == "verdict"]
    assert verdict["likely_cause"] == "CAUSE_SLOWER_THAN_BASELINE"
    assert verdict["usual"]["checks"] == latest[after.gpus[0].uuid].usual.checks
