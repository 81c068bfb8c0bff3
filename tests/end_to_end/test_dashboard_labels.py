"""The dashboards over awkward labels. Real daemons' pages are relabelled and put in Prometheus."""

import re
import time

import pytest
from grafana import FLEET, HOST, TRAFFIC_PANELS, Dashboard
from monitoring import Prometheus
from programs import wait_for

SLOWEST = "Slowest against their model"


@pytest.fixture
def page(daemon):
    def checked(simulate):
        server = daemon(simulate, "--host-name=node")
        server.client("check", status=None)
        return server.scrape() + "up 1\n"

    return checked


@pytest.fixture
def store(background):
    """Takes (job, instance, page), and returns a Prometheus that has scraped each twice."""
    now = int(time.time())

    def start(*scrapes):
        samples = []
        for age in (60, 0):
            for job, instance, text in scrapes:
                for name, labels, value in re.findall(r"^(\w+)(?:{(.*)})? (\S+)$", text, re.M):
                    # Prometheus drops empty labels when it scrapes, and promtool does not.
                    own = re.findall(r'\b\w+="[^"]+"', labels)
                    every = ",".join([f'job="{job}"', f'instance="{instance}"', *own])
                    count = 0 if age and name.endswith("_total") else value
                    samples.append(f"{name}{{{every}}} {count} {now - age}")
        return Prometheus.holding(background, samples, now)

    return start


def test_a_host_that_two_jobs_scrape_is_shown_and_counted_once(page, store):
    pages = {"a": page("v100,gpus=3,width=4,lost=2"), "b": page("v100,seed=2,scale=0.9")}
    once = [("gpuferry", instance, text) for instance, text in pages.items()]
    one, two = store(*once), store(*once, ("gpuferry-pods", "a", pages["a"]))
    for path, host in ((FLEET, None), (HOST, "a")):
        expected = Dashboard(path, one, host=host).answers()
        assert sum(map(bool, expected.values())) > 10
        assert Dashboard(path, two, host=host).answers() == expected


def test_traffic_is_shown_against_its_ceiling_once_for_each_gpu(daemon, store, home):
    server = daemon("h100,gpus=2,busy-file=job,traffic=0.5", "--probe-interval=100ms")
    server.client("check")
    (home / "job").touch()
    wait_for(lambda: len(server.series("gpuferry_link_traffic_bytes_total")) == 4)
    text = server.scrape()
    prometheus = store(("gpuferry", "a", text), ("gpuferry-pods", "a", text))
    host = Dashboard(HOST, prometheus, host="a", gpu="1")
    against, share, fullest = TRAFFIC_PANELS
    rates = {"GPU 1 h2d": 29.7e9, "GPU 1 d2h": 0}
    ceilings = {"GPU 1 h2d ceiling": 59.3e9, "GPU 1 d2h ceiling": 59.8e9}
    assert host.values(against) == pytest.approx(rates | ceilings, rel=0.01)
    assert host.values(share) == pytest.approx({"GPU 1 h2d": 0.5, "GPU 1 d2h": 0}, rel=0.01)
    shares = Dashboard(FLEET, prometheus).values(fullest)
    assert shares == pytest.approx({"a GPU 0": 0.5, "a GPU 1": 0.5}, rel=0.01)


def test_a_host_that_one_of_two_jobs_reaches_is_not_down(page, store):
    scrapes = ("gpuferry", "a", page("v100")), ("gpuferry-pods", "a", "up 0")
    dashboard = Dashboard(FLEET, store(*scrapes))
    assert dashboard.values("Daemons down") == {"": 0}
    assert dashboard.rows("Nodes with no usable or recent result") == []


@pytest.mark.parametrize("uuid", ["", "GPU-twice"])
def test_lost_gpus_with_one_uuid_or_none_are_each_shown_and_hide_no_other(page, store, uuid):
    text = page("v100,gpus=4,lost=0,unlisted=1")
    # The simulator lets NVML list only one GPU as lost.
    (listed,) = re.findall(r'^gpuferry_device_info{gpu="0".*\n', text, re.M)
    text = (text + listed.replace('gpu="0"', 'gpu="3"')).replace('UUID=""', f'UUID="{uuid}"')
    dashboard = Dashboard(FLEET, store(("gpuferry", "a", text)))
    causes = sorted((row["gpu"], row["cause"]) for row in dashboard.rows("Likely causes"))
    assert causes == [("0", "gpu-missing"), ("3", "gpu-missing")]
    assert dashboard.values("Failing GPUs") == {"": 2}
    assert sorted(row["gpu"] for row in dashboard.rows(SLOWEST)) == ["1", "2"]
    assert len(dashboard.values("Pinned bandwidth from the GPU")) == 2


def test_old_numbers_and_names_that_have_not_gone_stale_yet_break_no_query(page, store):
    """After its own restart, Prometheus keeps a series that has ended for five minutes."""
    before = page("v100,gpus=2,width=4")
    after = re.sub(r'gpu="(\d)"', lambda gpu: f'gpu="{1 - int(gpu[1])}"', before)
    after = after.replace('host="node"', 'host="renamed"')
    lines = dict.fromkeys([*before.splitlines(), *after.splitlines()])
    prometheus = store(("gpuferry", "a", "\n".join(lines)))
    for path in (FLEET, HOST):
        answers = Dashboard(path, prometheus, host="a").answers()
        empty = {title for (_, title, _), series in answers.items() if not series}
        assert empty <= {"Nodes with no usable or recent result", *TRAFFIC_PANELS}
    assert len(Dashboard(FLEET, prometheus).rows("Nodes that need action")) == 1


@pytest.mark.parametrize(("chosen", "other"), [("gpu.1:80", "gpu-1:80"), ("[::1]:80", "1:80")])
def test_a_hosts_name_is_no_regex(page, store, chosen, other):
    own = ("gpuferry", chosen, page("v100"))
    alone, both = store(own), store(own, ("gpuferry", other, page("t4,gpus=2,seed=2")))
    for path in (FLEET, HOST):
        dashboard = Dashboard(path, both, host=chosen)
        assert dashboard.options("gpu") == ["0"]
        assert dashboard.answers() == Dashboard(path, alone, host=chosen).answers()


def test_a_chosen_host_or_gpu_is_set_against_the_whole_fleet(page, store):
    slow = ("gpuferry", "slow", page("v100,scale=0.5"))
    peers = ("gpuferry", "peers", page("v100,gpus=3,seed=2"))
    prometheus = store(slow, peers, ("gpuferry", "other-model", page("h100,seed=3")))
    for chosen in ({"host": "slow"}, {"gpu": "0"}):
        dashboard = Dashboard(FLEET, prometheus, **chosen)
        row = dashboard.rows(SLOWEST)[0]
        assert (row["instance"], row["Value"]) == ("slow", pytest.approx(0.5, abs=0.03))
    for title in ("Pinned bandwidth to the GPU", "Pinned bandwidth from the GPU"):
        median, slowest = Dashboard(FLEET, prometheus, host="slow").values(title).values()
        assert slowest / median == pytest.approx(0.5, abs=0.03)
