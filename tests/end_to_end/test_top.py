"""`top`, `fleet top` and the traffic's metrics, with the real sampler on simulated counters."""

import csv
import fcntl
import json
import os
import pty
import select
import signal
import struct
import termios
import time
from itertools import islice
from pathlib import Path

import pytest
from monitoring import RULES, Prometheus
from programs import PATIENCE, Client, free_port, stop, unwrapped, wait_for

import gpuferry

BYTES = "gpuferry_link_traffic_bytes_total"
SECONDS = "gpuferry_link_traffic_sampled_seconds_total"
OFTEN = "--probe-interval=100ms"


@pytest.mark.parametrize(
    ("model", "source", "pinned"),
    [("h100", "GPM", 55e9), ("t4", "COUNTERS", 6.3e9), ("v100", "WINDOWS", 12.4e9)],
)
def test_each_kind_of_counter_shows_a_full_link_and_whose_it_is(daemon, model, source, pinned):
    server = daemon(f"{model},busy-file=job,traffic=1")
    server.client("check")
    Path("job").touch()
    with gpuferry.connect(server.address) as host:
        # A loaded machine can leave a whole second unsampled.
        reading = wait_for(lambda: (top := host.top())[0].HasField("share") and top)
    (row,) = reading.rows()
    assert (row["state"], row["source"], row["simulated"]) == ("full", source.lower(), True)
    assert row["h2d_bytes_per_second"] == pytest.approx(1.08 * pinned, rel=0.05)
    assert row["share"] == pytest.approx(1, abs=0.05)
    assert reading.answer in repr(reading) and "is full" in reading.answer
    job = next(process for process in reading[0].processes if process.pid)
    assert (job.user, job.program, job.slurm_job) == ("nobody", "python3", "1234")


@pytest.mark.parametrize(
    ("simulate", "state", "words"),
    [
        ("k80,busy=0", "NO_COUNTERS", "no PCIe counters for the Simulated Tesla K80"),
        ("h100,nvml=0", "NO_ANSWER", "NVML is missing"),
        ("h100,gpus=2,lost=0", "UNREACHABLE", "cannot reach GPU 0"),
        ("h100", "IDLE", "GPU 0 is idle"),
    ],
)
def test_what_is_unknown_is_absent_and_top_says_why(daemon, simulate, state, words):
    server = daemon(simulate)
    reading = wait_for(lambda: words in str(top := server.client.json("top")) and top)
    assert reading["gpus"][0]["state"] == f"TRAFFIC_STATE_{state}"
    assert not {"h2d_bytes_per_second", "share"} & reading["gpus"][0].keys()
    assert server.series(BYTES) == []


def test_a_host_without_gpus_is_an_error_at_once():
    assert "finds no GPU" in Client("--simulate=h100,driver=0")("top", status=4).stderr


def test_a_pipe_gets_a_reading_each_second_and_no_arguments(daemon):
    server = daemon("h100,busy=0,traffic=0.9")
    lines = {}
    for kind, count in (("jsonl", 2), ("csv", 3), ("table", 30)):
        with os.popen(" ".join(server.client.command(f"top --format={kind}"))) as top:
            lines[kind] = list(islice(top, count))
    first, second = map(json.loads, lines["jsonl"])
    assert first["time"] != second["time"]
    assert [row["processes"] for row in csv.DictReader(lines["csv"])][1:] == [
        "python3 (nobody, job 1234)"
    ]
    assert "\x1b" not in "".join(lines["table"])
    assert "train.py" not in str(lines)
    assert not any(word in server.scrape() for word in ("python3", "nobody", "train.py"))


def test_metrics_count_a_busy_gpu_and_its_sampler_leaves_with_the_job(daemon):
    server = daemon("t4,busy-file=job,traffic-back=0.5", OFTEN)
    assert server.samplers() == []
    Path("job").touch()
    wait_for(lambda: server.series(BYTES))
    (sampler,) = server.samplers()
    # The counters wrap twice in this gap, which must count as neither time nor bytes.
    os.kill(sampler, signal.SIGSTOP)
    time.sleep(2.5)
    os.kill(sampler, signal.SIGCONT)
    before = server.series(SECONDS)[0]
    wait_for(lambda: server.series(SECONDS)[0] > before + 1)
    Path("job").unlink()
    wait_for(lambda: not server.samplers())
    server.client("top --once")
    # The job's last second can be part empty.
    (moved,), (seconds,) = (server.series(x, direction="d2h") for x in (BYTES, SECONDS))
    assert seconds - 1.1 < moved / (0.5 * 1.08 * 6.6e9) < seconds + 0.01


def test_without_traffic_metrics_it_samples_only_for_a_watcher(daemon):
    server = daemon("h100,busy=0,traffic=1", OFTEN, "--no-traffic-metrics")
    wait_for(lambda: server.client.json("top")["gpus"][0]["state"] == "TRAFFIC_STATE_FULL")
    wait_for(lambda: not server.samplers())
    assert "link_traffic" not in server.scrape()


@pytest.mark.slow
def test_a_link_that_narrows_under_a_job_is_reported_and_then_checked(daemon, home, background):
    before = daemon("h100", folder=home / "state")
    before.client("check")
    before.stop()
    Path("job").touch()
    server = daemon("h100,width=8,port=16,busy-file=job,traffic=1", folder=home / "state")
    line = wait_for(lambda: server.client("health", status=None).stdout.partition("unknown")[2])
    assert "link trained down (GPU 0) to PCIe 5 x8 under load" in line
    assert "only PCIe 5 x8" in unwrapped(server.client("devices").stdout)
    assert "PCIe 5 x8 under load" in server.client.json("top")["answer"][0]

    Path("rules.yml").write_text(RULES.read_text().replace("for: 5m", "for: 0s"))
    prometheus = Prometheus.scraping(background, [server.metrics_address], home / "rules.yml")
    firing = wait_for(lambda: prometheus.query('ALERTS{alertstate="firing"}'))
    assert [alert["alertname"] for alert in firing] == ["GpuferryLinkTrainedDown"]

    assert len(server.client.json("history", status=None)["checks"]) == 1
    Path("job").unlink()
    wait_for(lambda: len(server.client.json("history", status=None)["checks"]) == 2)
    (gpu,) = server.client.json("health", status=None)["gpus"]
    assert gpu["cause"] == "CAUSE_LINK_TRAINED_DOWN" and "narrow_link" not in gpu


def test_an_uplink_that_has_trained_down_is_not_blamed_on_the_program(daemon, home):
    before = daemon("h100,gpus=2,switch=2", folder=home / "state")
    before.client("check")
    before.stop()
    worse = "h100,gpus=2,switch=2,uplink=5x4,best-uplink=5x16,busy=0,traffic=1"
    gpu = daemon(worse, folder=home / "state").client.json("top")["gpus"][0]
    assert (gpu["state"], gpu["link"]["width"]) == ("TRAFFIC_STATE_NARROW", 4)


def test_fleet_top_lists_the_fullest_link_first_and_names_a_silent_host(daemon, dead_address):
    loads = ["busy=0,traffic=0.05", "pace=0", "busy=0,traffic=1"]
    light, idle, full = (daemon(f"h100,seed={i},{x}").address for i, x in enumerate(loads))
    Path("hosts").write_text("\n".join([dead_address, light, idle, full]))
    rows = Client().json("fleet top --hosts hosts", status=3)["rows"]
    assert [row["host"] for row in rows] == [full, light, idle, dead_address]
    text = Client()("fleet top --hosts hosts", status=3).stdout
    assert "link full (1), not full (1) and idle (1). 1 node gave no reading" in unwrapped(text)
    table = csv.DictReader(
        Client()("fleet top --hosts hosts --format csv", status=3).stdout.split("\n")
    )
    assert [row["state"] for row in table] == ["full", "not-full", "idle", ""]


class Terminal:
    def __init__(self, background, command):
        self.ours, self.theirs = pty.openpty()
        self.resize(30, 120)
        self.settings = termios.tcgetattr(self.theirs)
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
        self.process = background("setsid", "--ctty", *command, env=variables, **ends)

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def picture(self, wanted):
        """The lines of the next whole picture of which `wanted` holds."""
        text, deadline = b"", time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, "no such picture came"
            assert select.select([self.ours], [], [], PATIENCE)[0]
            *pictures, text = (text + os.read(self.ours, 65536)).split(b"\x1b[J")
            for picture in pictures:
                shown = picture.decode().rpartition("\x1b[H")[2].replace("\x1b[2K", "")
                if wanted(shown):
                    return shown.splitlines()

    def end_with(self, key):
        os.write(self.ours, key)
        assert self.process.wait(PATIENCE) == 0
        assert termios.tcgetattr(self.theirs) == self.settings
        os.close(self.ours)
        os.close(self.theirs)


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_in_a_terminal_it_follows_a_resize_and_a_restart(daemon, background, key):
    server = daemon("h100,gpus=4,busy=0,traffic=1", listen=f"127.0.0.1:{free_port()}")
    terminal = Terminal(background, server.client.command("top"))
    terminal.picture(lambda shown: "██" in shown and "python3" in shown)
    terminal.resize(12, 40)
    lines = terminal.picture(lambda shown: "more lines" in shown and "█" not in shown)
    assert len(lines) == 12 and max(map(len, lines)) <= 40
    terminal.resize(12, 30)
    terminal.picture(lambda shown: shown.strip() == "Widen the terminal.")
    terminal.resize(24, 80)
    stop(server.process)
    assert len(terminal.picture(lambda shown: "Lost the daemon" in shown)) <= 2
    server.start()
    terminal.picture(lambda shown: "is full" in unwrapped(shown))
    terminal.end_with(key)
