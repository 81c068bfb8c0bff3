"""Alerts from simulated daemons, through a real Prometheus and Alertmanager, to a webhook.

Only durations differ from the shipped rules: each `for`, and the range and step of a GPU's past.
"""

import json
import re
import resource
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from monitoring import RULES, Prometheus, alerting_rules, start_server
from programs import Client, wait_for

# No other alert waits at all. This one must, since on a loaded machine a scrape can time out.
DOWN_SECONDS = 6
PAST_STEP = "250ms"
pytestmark = pytest.mark.slow


def shortened_rules(home, *more):
    text, steps = re.subn(r"\[7d:\w+\]", f"[10m:{PAST_STEP}]", RULES.read_text())
    assert steps == 1
    rules = yaml.safe_load(text)
    for group in rules["groups"]:
        for rule in group["rules"]:
            if "for" in rule:
                rule["for"] = f"{DOWN_SECONDS if rule['alert'] == 'GpuferryDown' else 0}s"
    rules["groups"][-1]["rules"] += more
    (home / "rules.yml").write_text(yaml.safe_dump(rules))
    return home / "rules.yml"


@pytest.fixture
def delivered():
    """The alerts that the webhook has received, by name and instance."""
    return {}


@pytest.fixture
def alertmanager(background, delivered):
    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            for alert in message["alerts"]:
                delivered[alert["labels"]["alertname"], alert["labels"].get("instance")] = alert
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        hook = {"url": f"http://127.0.0.1:{server.server_port}/", "send_resolved": False}
        config = {
            "route": {"receiver": "test", "group_by": ["..."], "group_wait": "0s"},
            "receivers": [{"name": "test", "webhook_configs": [hook]}],
        }
        options = ["--cluster.listen-address=", "--storage.path=data"]
        address = start_server(background, "prometheus-alertmanager", config, *options)
        threading.Thread(target=server.serve_forever).start()
        yield address
        server.shutdown()


def checked(server):
    server.client("check", status=None)
    return server


def test_a_healthy_fleet_delivers_nothing(daemon, background, home, alertmanager, delivered):
    (home / "busy").touch()
    fleet = [checked(daemon(kind)) for kind in ("v100,gpus=4,noise=0.02", "v100,seed=2", "h100")]
    fleet.append(daemon(f"t4,busy-file={home}/busy"))
    # It outwaits every other alert, and its arrival shows that theirs was possible.
    marker = {
        "alert": "Marker",
        "expr": f"count(max_over_time(gpuferry_devices[10m])) == {len(fleet)}",
        "for": f"{DOWN_SECONDS + 1}s",
    }
    targets = [server.metrics_address for server in fleet]
    rules = shortened_rules(home, marker)
    prometheus = Prometheus.scraping(background, targets, rules, alertmanager)
    wait_for(lambda: delivered)
    assert list(delivered) == [("Marker", None)]
    fired = prometheus.query('count_over_time(ALERTS{alertstate="firing"}[10m])')
    assert [alert["alertname"] for alert in fired] == ["Marker"]


def without_its_history(server):
    server.stop()
    (server.folder / "history.db").unlink()
    server.start()
    return checked(server)


def crowd_out(server, crowd):
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    host, port = server.address.split(":")
    for _ in range(150):
        crowd.enter_context(socket.create_connection((host, int(port))))


def short_lived_certificate(home):
    Client()("credentials secrets --name localhost --valid-for 7d")
    return [f"--tls-cert={home}/secrets/server.pem", f"--tls-key={home}/secrets/server.key"]


def slow_down(server):
    """The same GPU and history, at the address that Prometheus knows."""
    server.stop()
    server.command[-1] += ",scale=0.7"
    server.command.append(f"--metrics-listen={server.metrics_address}")
    server.start()
    checked(server)


def test_each_alert_is_delivered_with_its_summary_filled_in(
    daemon, background, home, dead_address, alertmanager, delivered
):
    healthy = checked(daemon("v100,gpus=4"))
    crowded, slowing = checked(daemon("t4")), checked(daemon("h100"))
    unfit = checked(checked(daemon("v100,seed=6,gpus=8,width=4")))
    buggy = daemon("k80,seed=2,fault=corrupt")
    provokers = {
        "SlowAgainstPeers": checked(daemon("v100,seed=2,scale=0.7")),
        "SlowAgainstItsPast": slowing,
        "LinkTrainedDown": checked(daemon("h100,seed=3,generation=4,uplink=4x8")),
        "NeedsAction": checked(daemon("v100,seed=4,gpus=2,replays=9")),
        "CheckFailed": checked(daemon("v100,seed=5,width=4")),
        "NodeUnfit": unfit,
        "WrongData": checked(daemon("k80,fault=corrupt")),
        "RunWentWrong": buggy,
        "CertificateExpires": daemon("t4,seed=4,busy=0", *short_lived_certificate(home)),
        "ChecksStale": daemon("t4,seed=2"),
        "NoGpu": daemon("t4,lost=0"),
        "History": without_its_history(checked(daemon("t4,seed=3"))),
        "RefusingConnections": crowded,
    }
    expected = {f"Gpuferry{name}": server.metrics_address for name, server in provokers.items()}
    expected["GpuferryDown"] = dead_address
    assert set(expected) == set(alerting_rules()), "provoke each alert of rules.yml here"

    targets = sorted({healthy.metrics_address, *expected.values()})
    prometheus = Prometheus.scraping(background, targets, shortened_rules(home), alertmanager)
    with ExitStack() as crowd:
        crowd_out(crowded, crowd)
        # These two alerts need Prometheus to have seen the time before the fault.
        counter = f'gpuferry_wrong_data_total{{instance="{buggy.metrics_address}"}}'
        wait_for(lambda: prometheus.query(counter))
        buggy.client("run overlap", status=4)
        past = f'gpu:gpuferry_check_bytes_per_second:max{{instance="{slowing.metrics_address}"}}'
        wait_for(lambda: prometheus.query(f"count_over_time({past}[10m:{PAST_STEP}]) > 16"))
        slow_down(slowing)
        wait_for(lambda: all(key in delivered for key in expected.items()))

    assert healthy.metrics_address not in {instance for _, instance in list(delivered)}
    for name in list(provokers)[:8]:
        firing = f'ALERTS{{alertstate="firing", instance="{provokers[name].metrics_address}"}}'
        assert len(prometheus.query(firing)) == 1, name
    summaries = {}
    for name, instance in expected.items():
        notes = delivered[name, instance]["annotations"]
        summaries[name] = notes["summary"]
        assert instance in notes["summary"] and notes["remedy"]
        # A label that is missing leaves two spaces, or a space before a full stop.
        assert not re.search(r"[{}<>]|  | \.|NaN", notes["summary"]), notes["summary"]
    line = unfit.client.json("health", status=None)["summary"]
    assert summaries["GpuferryNodeUnfit"] == f"{unfit.metrics_address} is {line}"
    for name in ("GpuferrySlowAgainstPeers", "GpuferrySlowAgainstItsPast"):
        assert re.match(r"A GPU of \S+ has [67]\d(\.\d+)?% of ", summaries[name])
    assert " is incomplete." in summaries["GpuferryHistory"]
