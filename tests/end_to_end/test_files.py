"""The file experiment on the user's own files."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from programs import events_until, wait_for


@pytest.fixture
def data(home):
    (home / "data").mkdir()
    (home / "data/in put").write_bytes(random.Random(1).randbytes(3_000_001))
    return home / "data"


def test_a_file_larger_than_the_device_is_transformed_into_a_new_one(daemon, data):
    before = (data / "in put").read_bytes()
    client = daemon("v100", f"--data-dir={data}").client
    command = ["run file --device-memory 1MiB --passes 2 --output out --file", "in put"]
    client(*command)
    twice = bytes((25 * byte + 6) % 256 for byte in range(256))
    assert (data / "out").read_bytes() == before.translate(twice)
    assert (data / "in put").read_bytes() == before
    assert "--output: " in client(*command, status=2).stderr
    assert sorted(os.listdir(data)) == ["in put", "out"]


def test_no_path_or_link_leads_outside_the_data_folder(daemon, home, data):
    (home / "private").write_text("private")
    (data / "link").symlink_to(home / "private")
    (data / "up").symlink_to(home)
    (data / "dangling").symlink_to(home / "new")
    os.mkfifo(data / "pipe")
    client = daemon("v100", f"--data-dir={data}").client
    for path in ("../private", home / "private", "link", "up/private", "pipe", "absent"):
        assert "--file: " in client("run file --file", path, status=2).stderr
    for path in ("../new", "up/new", "dangling", "link"):
        assert "--output: " in client("run file --size 1MB --output", path, status=2).stderr
    assert not (home / "new").exists()
    assert "--data-dir" in daemon().client("run file --file private", status=2).stderr


def test_a_crash_leaves_no_file_behind(daemon, data):
    server = daemon("v100,fault=hang", f"--data-dir={data}")
    with server.client.start("run file --size 2MB --output out") as process:
        events_until(process, "plan")
        held = f"/proc/{server.workers()[0]}/fd"
        wait_for(
            lambda: any(os.path.realpath(f.path).startswith(f"{data}/") for f in os.scandir(held))
        )
        server.kill()
        process.kill()
    assert os.listdir(data) == ["in put"]


def test_free_disk_is_checked_first(daemon, data):
    client = daemon("v100", f"--data-dir={data}").client
    run = client.json("run file --size 900TB --strategy chunked --output out", status=4)
    assert run["error"]["reason"] == "ERROR_REASON_OUT_OF_RESOURCES"
    assert "disk" in run["error"]["message"]


def test_a_file_that_changes_during_the_run_is_not_the_gpus_fault(daemon, data):
    client = daemon("v100", f"--data-dir={data}").client
    running = client.start("run file --passes 1..255:255 --file", "in put")
    with (data / "in put").open("r+b", buffering=0) as file, ThreadPoolExecutor() as pool:
        output = pool.submit(running.communicate)
        while not output.done():
            os.pwrite(file.fileno(), random.randbytes(4096), 0)
    error = json.loads(output.result()[0].splitlines()[-1])["ended"]["error"]
    assert (error["reason"], error["fault"]) == ("ERROR_REASON_FILE_UNUSABLE", "FAULT_REQUEST")
