"""The limits on a fleet's list of hosts, and on the machine that calls them."""

import os
import resource
import sys
from pathlib import Path

import pytest
from programs import ROOT, Client, run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: "".join(f"unix:{i}\n" for i in range(100_002)), "line 100001"),
        (lambda: ",".join(f"unix:{i}" for i in range(100_001)), "100000 hosts"),
        (lambda: "\n" * (2**24 + 1), "16 MiB"),
        (lambda: "unix:" + "a" * 2**20, "512 bytes"),
        pytest.param(
            lambda: "unix:a\n" * 200_000 + "," * 2**22 + "\nb c",
            "line 200002: 'b c'",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_list_of_hosts_is_refused_past_its_limits_and_repeats_do_not_count(text, words):
    Path("hosts").write_text(text())
    assert words in Client()("fleet check --hosts hosts", status=2).stderr


@pytest.mark.slow
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="ASan needs terabytes of address space")
def test_many_hosts_in_little_address_space_take_fewer_threads(daemon):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))

    daemon(listen="unix:daemon.sock")
    for number in range(300):
        Path(f"{number}.sock").symlink_to("daemon.sock")
    Path("hosts").write_text("".join(f"unix:{number}.sock\n" for number in range(300)))
    done = Client()("fleet devices --hosts hosts --parallel 300 --timeout 100s", preexec_fn=limit)
    assert "hosts at a time" in done.stderr and "V100" in done.stdout
    program = """import gpuferry
results = gpuferry.fleet("hosts", parallel=300).map(lambda host: len(host.devices()))
print(sum(count for _, count in results))"""
    os.environ["PYTHONPATH"] = str(ROOT / "python")
    assert run(sys.executable, "-c", program, preexec_fn=limit).stdout == "300\n"
