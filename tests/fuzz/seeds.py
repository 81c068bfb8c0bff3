"""seeds.py FOLDER: writes each fuzzer's first inputs to FOLDER/TARGET."""

import gzip
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/end_to_end/released"
TRACES = ROOT / "tests/end_to_end/traces"
GPU = "/sys/bus/pci/devices/0000:02:00.0"
PORT = "/sys/bus/pci/devices/0000:00:01.0"

RUNS = [
    "check --min-h2d=1GB/s --label a=b --gpu 0",
    "run transfer --sizes 1KiB..4KiB --direction h2d --memory pinned --precision 5%",
    "run overlap --jobs 2 --strategy pinned,lanes --tune=false --timeout 1m",
    "run overlap --chunks 1,3 --kernel 1ms,2ms --sizes 64KiB --strategy lanes",
    "run offload --elements 1k,2k --workload add --strategy pinned --iterations 1",
    "run file --size 2MB --passes 1,2 --strategy chunked",
    "run topology --size 1MiB",
    "advise --in 1MB --out 4kB --kernel 1ms --no-split",
    f"run replay --trace {TRACES / 'blur.json.gz'}",
]
WRITTEN = {
    "values": "64MiB 1.5gb 2^25 3.2e7 1..1GiB,5kB..9kB:20 1M..9M+2M 1h30m 20GB/s 5% a=b".split(),
    "hosts": [
        "host\n[group]\ngpu1:7461, [::1]:1 slots=8 # a comment\r\nunix:/a/b;'x'\n",
        "ssh://me@[fe80::1%eth0]:22/",
        "10.0.0.0/8, [fe80::]/10,*.example:1 kex_exchange_identification: Connection closed",
    ],
    "prices": [
        'Title\ninstance,dollars_per_hour,currency\r\np3,"$1,234.50",USD\n"a ""b""",1.006,\n,,\n',
        "\ufeffsep=;\n# note\np3;3,06 $\rp4;1\u00a0234,5/hr;\np5;2E+01\n",
    ],
    "settings": [
        'listen = "a"\ninsecure = true\nmax_host_memory = 1e3\n[label]\nzone = "b"\n',
        "label = ['a', 1.5]\na.b = { c = [[1]], d = 1979-05-27T07:32:00Z }\n[[e]]\nf = '''g'''",
    ],
    "flags": [words.removeprefix("run ") for words in RUNS]
    + ["heat --help", "--mode=range --start=1 --end=9 --increment=2 --memory=pageable -wc csv"],
    "simulation": [
        "h100,gpus=8,numa=2,switch=2,width=4,generation=3,uplink=4x8,scale=0.5,slow=1,seed=2",
        "k80,fault=oom,allocation=2,faulty=0,busy=0,busy-after=1,nvml=0,uplink=hidden,noise=1%",
    ],
    "import": [
        "$ ./nvbandwidth -b 64\nnvbandwidth Version: v0.8\nDriver Version: 1.2\n"
        "Device 0: A (00:01)\nDevice 1: A (00:02)\nRunning device_to_device_memcpy_read_ce.\n"
        "memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n 0 1\n0 N/A 2.5\n1 2.4 N/A\n"
        "Running host_to_device_memcpy_sm.\nWaived:\nASSERT in expression a in b : c:1\n",
        '{"nvbandwidth": {"version": "v0.5", "GPU Device list": ["0: A (00:01)"], "testcases": '
        '[{"name": "host_to_all_memcpy_ce", "status": "Passed", "bandwidth_matrix": [["1.5"]]}]}}',
    ],
    "system_files": [
        f"{GPU} ../../pci0000:00/0000:00:01.0/0000:02:00.0\n{GPU}/vendor 0x10de\n"
        f"{GPU}/class 0x030200\n{GPU}/driver ../nvidia\n{GPU}/current_link_speed 8.0 GT/s PCIe\n"
        f"{GPU}/current_link_width 8\n{GPU}/max_link_speed 16.0 GT/s\n{GPU}/max_link_width 16\n"
        f"{GPU}/aer_dev_correctable TOTAL_ERR_COR 3\n{PORT}/max_link_speed 32.0 GT/s\n"
        f"{PORT}/max_link_width 16\n{PORT}/vendor 0x8086\n"
        "/proc/driver/nvidia/gpus/0000:02:00.0/information Device Minor: 0\n",
        "/proc/1/maps /dev/nvidia0\n/proc/1/cmdline /bin/a b\n/proc/1/status Uid:\t5\t5\n"
        f"/proc/1/cgroup 0::/slurm/job_1/step_0/pod{'a' * 32}.slice\n"
        f"/var/log/pods/a_b_{'a' * 32}/log 1\n",
        "/proc/stat cpu 90 2 3 400 5 6 7 8\n/proc/stat cpu0 1\n"
        "/proc/self/stat 1 (a b) S 1 2 3 4 5 6 7 8 9 10 11 12 13 14\n"
        "/proc/meminfo MemTotal: 900 kB\n"
        "/proc/self/cgroup 0::/a/b\n/proc/self/cgroup 1:cpu,memory:/a\n"
        "/sys/fs/cgroup/a/memory.max 1000\n/sys/fs/cgroup/a/memory.stat anon 5\n"
        "/sys/fs/cgroup/a/cpu.max 200 100\n",
    ],
}


def histories(folder):
    """Small pages make for a short input with deep trees and overflow pages."""
    path = folder / "history.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA page_size = 512")
        database.executescript((RELEASED / "0.1.0/history.sql").read_text())
        database.executescript("PRAGMA journal_mode = WAL; DELETE FROM events WHERE sequence > 9")
        return [path.read_bytes() + Path(f"{path}-wal").read_bytes()]


def with_extremes(documents):
    """Random bytes seldom keep JSON valid, so these change or drop whole values."""
    dice = random.Random(1)
    extremes = [0, -1, 1e308, 1e-308, 2**32 - 1, "NaN", "Infinity", str(2**64 - 1), "", None]

    def change(value, share):
        if isinstance(value, dict):
            return {k: change(v, share) for k, v in value.items() if dice.random() > share}
        if isinstance(value, list):
            return [change(item, share) for item in value]
        return dice.choice(extremes) if dice.random() < share else value

    # A few changes each.
    changed = [change(json.loads(d), 2 / d.count(":")) for d in documents for _ in range(300)]
    return documents + [json.dumps(each) for each in changed]


def generated(folder):
    def output(words):
        command = [ROOT / "build/bin/gpuferry", "--simulate=v100,gpus=2", *words.split()]
        return subprocess.check_output(
            command, env=os.environ | {"XDG_STATE_HOME": str(folder)}, text=True
        )

    return {
        "spec": with_extremes([output(words + " --dry-run") for words in RUNS])
        + ['{"recipe": "heat"}'],
        "saved_run": with_extremes(
            [json.dumps(json.loads(output(w + " --format=json"))) for w in RUNS]
        )
        + [output(RUNS[1] + " --format=jsonl")],
        "import": [
            output("compat bandwidthTest " + more) for more in ("", "--csv", "--device=all")
        ],
        "history": histories(folder),
        "trace": with_extremes(
            [
                gzip.decompress((TRACES / f"{n}.json.gz").read_bytes()).decode()
                for n in ("score", "blur")
            ]
        ),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        groups = {"written": WRITTEN, "generated": generated(Path(scratch))}
    for kind, group in groups.items():
        for target, seeds in group.items():
            corpus = Path(sys.argv[1]) / target
            corpus.mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(seeds):
                data = seed if isinstance(seed, bytes) else seed.encode()
                (corpus / f"{kind}-{number}").write_bytes(data)
