"""Many hosts at once."""

import csv
import json
import signal
from pathlib import Path

from programs import QUICK, Client, need_localhost

PLANTED = {7: "scale=0.85", 20: "scale=0.5", 33: "width=4"}


def named(report):
    answered = ("HOST_STATUS_MEASURED", "HOST_STATUS_STORED")
    return {
        row["host"]
        for row in report["rows"]
        if row["outlier"] or row["status"] not in answered or row["verdict"] != "VERDICT_PASS"
    }


def test_fifty_hosts_give_exactly_the_five_that_were_planted(daemon, home, dead_address):
    def simulation(i):
        keys = [f"seed={i + 1}", "drift=0.02", PLANTED.get(i), i >= 5 and f"busy-file={home}/busy"]
        return ",".join(["v100", *filter(None, keys)])

    fleet = [daemon(simulation(i), "--keep-warm=0") for i in range(50)]
    hanging = daemon()
    hanging.process.send_signal(signal.SIGSTOP)
    working = [each.address for each in fleet]
    slow = {working[i] for i in PLANTED}
    listed = [
        "\ufeff# rack 1",
        "",
        *working,
        working[0] + "  # again",
        dead_address,
        hanging.address,
    ]
    Path("hosts").write_bytes("\r\n".join(listed).encode())

    client = Client()
    report = client.json("fleet check --hosts hosts --out saved --timeout 100s", status=1)
    assert named(report) == slow | {dead_address, hanging.address}
    assert {path.stem for path in Path("saved").glob("*.json")} == set(working)
    assert named(client.json("fleet compare saved", status=1)) == named(report)
    text = client("fleet compare saved", status=1).stdout
    assert {host for host in working if f"{host} " in text} == slow

    Path("busy").touch()
    Path("hosts").write_text("\n".join(working))
    report = client.json("fleet check --hosts hosts --max-age 7d --timeout 100s", status=1)
    stored = [row for row in report["rows"] if row["status"] == "HOST_STATUS_STORED"]
    assert {row["host"] for row in stored} == set(working[5:])
    assert all("age_seconds" in row for row in stored) and named(report) == slow


def test_stored_checks_are_used_for_just_the_busy_gpus_that_have_one(daemon, home):
    def statuses(server, options=""):
        command = f"fleet check --hosts - --max-age 1h {options}"
        rows = Client().json(command, input=server.address)["rows"]
        return sorted((row["gpu"], row["status"].removeprefix("HOST_STATUS_")) for row in rows)

    idle = daemon("v100,gpus=3", folder=home / "state")
    idle.client("check --gpu 1")
    idle.stop()
    server = daemon(f"v100,gpus=3,busy=1,busy-file={home}/busy", folder=home / "state")
    assert statuses(server, "--gpu 0,1") == [(0, "MEASURED"), (1, "STORED")]
    assert statuses(server, "--gpu 0") == [(0, "MEASURED")]
    (home / "busy").touch()
    assert statuses(server) == [(0, "STORED"), (1, "STORED"), (2, "BUSY")]


def test_the_exit_status_is_that_of_the_worst_host(daemon, dead_address):
    fine, busy, faulty = (
        daemon(f"v100{keys}").address for keys in ("", ",busy=0", ",fault=corrupt")
    )
    for status, hosts in [
        (0, [fine, busy]),
        (5, [busy]),
        (3, [fine, dead_address]),
        (4, [faulty, dead_address]),
    ]:
        Client()(f"fleet {QUICK} --hosts -", input="\n".join(hosts), status=status)


def test_groups_are_set_side_by_side_in_every_format(daemon):
    kinds = [("t4", "g4")] * 3 + [("v100", "p3")] * 2
    hosts = [daemon(f"{m},seed={i}", f"--label=type={t}").address for i, (m, t) in enumerate(kinds)]
    client = Client()
    client("fleet check --hosts - --out saved", input="\n".join(hosts))
    compare = "fleet compare saved --group-by type"
    assert client.json(compare)["rankings"][0]["winner"] == "p3"
    rows = csv.DictReader(client(compare, "--format=csv").stdout.splitlines())
    lines = map(json.loads, client(compare, "--format=jsonl").stdout.splitlines())
    assert [row["host"] for row in rows] == [line["host"] for line in lines]


def test_a_dns_name_stands_for_its_addresses_and_names_their_certificate(daemon):
    need_localhost()
    Client()("credentials keys")
    server = daemon("v100", "--tls-cert=keys/server.pem", "--tls-key=keys/server.key")
    name = server.address.replace("127.0.0.1", "localhost")
    (row,) = Client().json("fleet check --tls-ca keys/ca.pem --dns", name)["rows"]
    assert (row["host"], row["verdict"]) == (server.address, "VERDICT_PASS")
