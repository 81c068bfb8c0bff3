"""Lists the names that other people's programs depend on, one a line, by running ours.

To record a new release: python3 tests/end_to_end/interface.py > released/interface-N.txt
"""

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

import yaml
from programs import BIN, QUICK, ROOT, Client, Daemon, clean_environment, run

# Simulated machines and commands that between them give the finding codes and causes.
FINDING_RUNS = [
    ("v100", "check"),
    ("v100,generation=2,uplink=hidden", "check"),
    ("v100,numa=2,misplaced=1", "check"),
    ("v100,scale=0.4", "check"),
    ("v100,scale=0.4,replays=9", "check"),
    ("v100,scale=0.6,throttled=1", "check"),
    ("v100,nvml=0", "check"),
    ("v100,blocking=1", "check"),
    ("v100,gpus=4,slow=2", "check"),
    ("v100,gpus=2,busy=0", "check --when-busy skip"),
    ("v100,busy=0,busy-scale=0.5", "check --when-busy run"),
    ("v100,noise=0.25", QUICK + " --case-time 0 --min-samples 6 --repeats 1 --sizes 1KiB..1MiB"),
    ("v100", "run transfer --direction h2d,duplex --engine copy,staged"),
    ("v100", "run transfer --sizes 5kB,10kB,5MB --direction h2d --call blocking,waited,async"),
    ("v100", "run transfer --sizes 1kB,2kB --direction h2d --call blocking"),
    ("v100", "run matmul-overlap"),
    ("v100", "run overlap --workload add --sizes 4KiB --tune-time 1ms"),
    ("v100,engines=1", "run overlap --workload add"),
    ("v100", "advise --in 200MB --out 50MB --kernel 8ms"),
    ("v100", "advise --in 1GB --out 1GB --kernel 1us"),
    ("v100", "run heat"),
    ("v100", "run offload --elements 64,1k,4M --allocation once,each-call"),
    ("v100", "run offload --elements 64,128 --iterations 1,2"),
    ("v100", "run file --size 64MB --passes 1,8"),
    ("v100", "run file --size 1GB --passes 1,8 --strategy mapped,registered"),
    ("v100", "run topology"),
    ("v100,gpus=4,switch=2,numa=2", "run topology"),
    ("v100,gpus=2,numa=2", "run topology --size 1"),
]
# The layouts are those programs'; the figures are made up.
IMPORTS = [
    "bandwidthTest-D2D, Bandwidth = 5000.0 MB/s, Time = 0.1 s, Size = 1000 bytes\n" * 2
    + "Result = FAIL\n",
    "nvbandwidth Version: v0.5\n"
    + "".join(
        f"Running {test}.\nbandwidth (GB/s)\n 0\n 0 25.00\n"
        for test in ("host_to_device_memcpy_ce", "all_to_one_write_ce")
    ),
]


def flags(program):
    """Each command and flag, and whether the flag takes a value, from the manual page."""
    page = run(BIN / program, "--print-manual").stdout.replace("\\&", "").replace("\\-", "-")
    for section in f"{program}\n{page}".split("\n.SS "):
        command = section.partition("\n")[0]
        yield f"command {command}"
        for spellings, value in re.findall(r"^\.B\n(-\S+)( .)?", section, re.M):
            for flag in spellings.split(","):
                yield f"flag {command} {flag}{' VALUE' if value else ''}"


def all_flags():
    yield from flags("gpuferry")
    yield from flags("gpuferryd")
    for recipe in Client().json("recipes")["recipes"]:
        yield f"recipe {recipe['name']}"


def findings():
    results = []
    for number, (machine, words) in enumerate(FINDING_RUNS):
        history = os.environ | {"XDG_STATE_HOME": str(Path(f"state{number}").absolute())}
        results.append(Client("--simulate", machine).json(words, status=None, env=history))
    Client("--simulate", "v100")("check")
    results.append(Client("--simulate", "v100,scale=0.8").json("check"))
    results += [Client().json("import -", input=text) for text in IMPORTS]
    for finding in (each for result in results for each in result["findings"]):
        name = f"finding {finding['code']}"
        yield name
        yield from (f"{name} values.{key}" for key in finding["values"])
        for key, value in finding["subject"].items():
            yield f"{name} subject.{key}" + (f"={value}" if key in ("verdict", "cause") else "")


def key_paths(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from key_paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    if not value or not isinstance(value, dict | list):
        yield f"{path} {'number' if type(value) in (int, float) else type(value).__name__}"


def json_keys():
    client = Client("--simulate", "v100,generation=2,uplink=hidden")
    Path("saved.json").write_text(client("check --format json").stdout)
    commands = "check, devices, recipes, history, runs list, runs show last"
    for words in [*commands.split(", "), "compare saved.json last", "fleet compare saved.json"]:
        yield from (f"json {words}: {path}" for path in key_paths(client.json(words)))
        for line in client(words, "--format=jsonl").stdout.splitlines():
            # Below the top, the messages are the same as in JSON.
            yield from (f"jsonl {words}: .{key}" for key in json.loads(line))


def metrics():
    server = Daemon(Path("daemon").absolute(), "v100,generation=2,uplink=hidden", "--label=zone=a")
    try:
        server.client("check")
        server.client(QUICK)
        page = server.scrape()
    finally:
        server.stop()
    for name, kind in re.findall(r"^# TYPE (gpuferry_\w+) (\w+)", page, re.M):
        yield f"metric {name} {kind}"
    for name, labels in re.findall(r"^(gpuferry_\w+)\{(.*)\}", page, re.M):
        for label, value in re.findall(r'(\w+)="([^"]*)"', labels):
            named = label in ("outcome", "reason", "source", "state", "direction", "size")
            yield f"metric {name} {label}" + (f"={value}" if named else "")


def chart_values():
    """The values that have a default and that a template reads."""
    chart = ROOT / "deploy/helm/gpuferry"
    templates = "".join(path.read_text() for path in (chart / "templates").iterdir())
    used = set(re.findall(r"\.Values(\.[\w.]+)", templates))
    for path in key_paths(yaml.safe_load((chart / "values.yaml").read_text())):
        if path.startswith(tuple(used)):
            yield f"chart {path}"


PARTS = {
    ("command", "flag", "recipe"): all_flags,
    ("finding",): findings,
    ("json", "jsonl"): json_keys,
    ("metric",): metrics,
    ("chart",): chart_values,
}

if __name__ == "__main__":
    for part in PARTS.values():
        with tempfile.TemporaryDirectory(dir="/tmp") as home, contextlib.chdir(home):
            environment = clean_environment(home)
            os.environ.clear()
            os.environ.update(environment)
            print("\n".join(sorted(set(part()))))
