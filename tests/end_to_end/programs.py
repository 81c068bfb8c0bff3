"""Starts the real programs. Every daemon has a state folder and ports of its own."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import grpc
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUFERRY_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
sys.path.insert(0, str(ROOT / "python"))
from gpuferry.v1 import run_pb2, service_pb2, service_pb2_grpc  # noqa: E402

api, runs = service_pb2, run_pb2
# Only a test that has already failed waits this long. Sanitizers slow the largest runs tenfold.
PATIENCE = 900 if "ASAN_OPTIONS" in os.environ else 120
QUICK = "run transfer --sizes 1MiB --memory pinned --direction h2d"
# Takes minutes on a simulator with pace=1, so it is always cut short.
ENDLESS = "run transfer --sizes 64MiB..65MiB:4000 --memory pinned --direction h2d"


def clean_environment(home):
    """Without the settings of whoever runs the tests."""
    theirs = ("GPUFERRY", "XDG_", "NO_COLOR", "COLUMNS", "LC_", "SSH_", "CUDA_VISIBLE")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
    kept = {k: v for k, v in kept.items() if not k.lower().endswith("_proxy")}
    folders = dict.fromkeys(["HOME", "GPUFERRY_LOCK_DIR", "GPUFERRY_UNIT_DIR"], str(home))
    return kept | folders | {"LANG": "C.UTF-8"}


def tool(name):
    """Another project's program. Without it the test is skipped, or fails in CI."""
    path = shutil.which(name, path=f"{ROOT}/.tools/bin:{os.environ['PATH']}:/usr/sbin")
    if not path:
        missing = pytest.fail if os.environ.get("GPUFERRY_REQUIRE_TOOLS") else pytest.skip
        missing(f"{name} is not installed; scripts/test.sh --all installs it")
    return path


def slow(values):
    """These values of a test's parameter, in the slow tier."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def run(*command, status=0, **options):
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert status in (None, done.returncode), (command, done.returncode, done.stdout, done.stderr)
    return done


def cuda_build():
    """The build's CMake cache. The test is skipped if it has no CUDA."""
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M))
    if cache["GPUFERRY_CUDA"] == "OFF" or "CMAKE_CUDA_COMPILER" not in cache:
        pytest.skip("this build has no CUDA compiler")
    return cache


def build_cuda_project(source, folder, *options):
    """A user's CMake project, with this build's compilers."""
    cache = cuda_build()
    tools = [f"CMAKE_{name}_COMPILER" for name in ("C", "CXX", "CUDA", "CUDA_HOST")]
    compilers = [f"-D{name}={cache[name]}" for name in tools if name in cache]
    run(cache["CMAKE_COMMAND"], "-S", source, "-B", folder, "-G", "Ninja", *options, *compilers)
    run(cache["CMAKE_COMMAND"], "--build", folder)


def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE) as page:
        return page.read().decode()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def socket_name(address):
    """Of the abstract socket beside an IPv4 loopback address."""
    return "gpuferry-" + address.replace(":", "-")


def need_localhost():
    hosts = Path("/etc/hosts")
    if not hosts.exists() or "localhost" not in hosts.read_text():
        pytest.skip("/etc/hosts does not name localhost")


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")


def is_alive(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def is_locked(path):
    with path.open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def is_sampler(pid):
    try:
        return b"--sample" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
        except (OSError, ValueError):
            continue
        if int(parent) == pid and state != "Z":
            found.append(int(stat.parent.name))
    return found


def stop(process):
    process.terminate()
    process.send_signal(signal.SIGCONT)
    try:
        return process.wait(PATIENCE)
    finally:
        process.kill()


def finding(result, code):
    return next(f for f in result["findings"] if f["code"] == code)


def values(result, code):
    return finding(result, code)["values"]


def codes(result):
    return [f["code"] for f in result["findings"]]


def causes(entries, key):
    """The likely cause of each finding, row or node that has one, by the field `key`."""
    return {
        x[key]: x["likely_cause"].removeprefix("CAUSE_") for x in entries if "likely_cause" in x
    }


def unwrapped(text):
    return " ".join(text.split())


class Client:
    """The gpuferry command. Its first argument is split at spaces, and the rest are not."""

    def __init__(self, *options):
        self.options = [str(word) for word in options]

    def command(self, words, *more):
        return [str(BIN / "gpuferry"), *self.options, *words.split(), *map(str, more)]

    def __call__(self, words, *more, **options):
        return run(*self.command(words, *more), **options)

    def json(self, words, *more, **options):
        return json.loads(self(words, *more, "--format=json", **options).stdout)

    def detach(self, words, *more):
        return self(words, *more, "--detach").stdout.strip()

    def start(self, words, *more):
        """The running command, whose output is one event a line."""
        command = self.command(words, *more, "--format=jsonl")
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def events_until(process, kind):
    events = []
    while not events or kind not in events[-1]:
        line = process.stdout.readline()
        assert line, (events, process.stderr.read())
        events.append(json.loads(line))
    return events


class Daemon:
    def __init__(self, folder, simulate="v100", *options, listen="127.0.0.1:0", prefix=()):
        self.folder = folder
        self.log = folder.with_suffix(".log")
        self.command = [*prefix, BIN / "gpuferryd", f"--state-dir={folder}"]
        self.command += [f"--listen={listen}", "--metrics-listen=127.0.0.1:0", *options]
        self.command += [f"--simulate={simulate}"] if simulate else []
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=subprocess.PIPE, stderr=log, text=True
            )
        with self.process.stdout:
            ready = self.process.stdout.readline().split()
        assert ready[:1] == ["ready"], self.log.read_text()
        self.address, self.metrics_address = (word.split("=", 1)[1] for word in ready[1:])
        self.client = Client("--server", self.address)

    def stop(self):
        return stop(self.process)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stub(self, credentials=None, anonymous=False):
        """As this user, who is an operator, unless it has TLS or is `anonymous`."""
        options = [("grpc.use_local_subchannel_pool", 1)]
        if credentials:
            channel = grpc.secure_channel(self.address, credentials, options)
        elif anonymous or not self.address.startswith("127."):
            channel = grpc.insecure_channel(self.address, options)
        else:
            channel = grpc.insecure_channel(f"unix-abstract:{socket_name(self.address)}", options)
        return service_pb2_grpc.BenchmarkServiceStub(channel)

    def workers(self):
        return [pid for pid in children(self.process.pid) if not is_sampler(pid)]

    def samplers(self):
        return list(filter(is_sampler, children(self.process.pid)))

    def scrape(self):
        return fetch(f"http://{self.metrics_address}/metrics")

    def series(self, name, **labels):
        """The values of the series that have these labels."""
        lines = [x for x in self.scrape().splitlines() if x.startswith((name + "{", name + " "))]
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return [float(x.split()[-1]) for x in lines if all(label in x for label in wanted)]

    def show(self, run_id):
        return self.client.json("runs show", run_id)

    def ended(self, run_id):
        self.client("runs watch", run_id, status=None)
        return self.show(run_id)
