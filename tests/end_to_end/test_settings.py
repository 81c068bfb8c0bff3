"""Options from files and the environment, the addresses that a daemon takes, and its limits."""

import os

import pytest
from programs import BIN, ENDLESS, QUICK, ROOT, Client, need_ipv6, need_localhost, run, wait_for


def refused(*options, status=2):
    own = ["--simulate=v100", "--state-dir=other", "--listen=127.0.0.1:0", "--metrics-listen=off"]
    return run(BIN / "gpuferryd", *own, *options, status=status).stderr


def test_a_flag_wins_over_the_environment_and_that_over_the_file(daemon, home):
    (home / "d.toml").write_text('host-name = "file"\nlabel = { zone = "a" }\nmax_cases = 3\n')

    def environment(*options):
        return daemon("v100", "--config=d.toml", *options).client.json("devices")["environment"]

    assert environment()["host"] == "file"
    os.environ["GPUFERRYD_HOST_NAME"] = "variable"
    assert environment()["host"] == "variable"
    assert (
        environment("--host-name=flag").items() >= {"host": "flag", "labels": {"zone": "a"}}.items()
    )


def test_an_unknown_key_is_named(home):
    (home / "d.toml").write_text("\nlisen = 1\n")
    assert "line 2: unknown key 'lisen'" in refused("--config=d.toml")


@pytest.mark.parametrize("command", [["gpuferryd"], ["gpuferry", "recipes"]], ids=lambda c: c[0])
def test_a_syntax_errors_example_is_one_that_this_program_takes(home, command):
    def complaint(text):
        (home / "c.toml").write_text(text)
        return run(BIN / command[0], *command[1:], "--config=c.toml", status=2).stderr

    example = complaint("= 1").partition("lines such as ")[2]
    assert example and "line 2: unknown key 'nosuch'" in complaint(example + "nosuch = 1")


def test_a_made_up_machine_with_other_gpus_has_a_history_of_its_own():
    eight, one = Client("--simulate=h100,gpus=8"), Client("--simulate=h100")
    first = eight.json("check")
    assert one.json("check")["verdict"] == "VERDICT_PASS"
    assert eight.json("runs show last") == first
    Client("--simulate=h100,gpus=8,lost=7")("check", status=1)


def test_the_packaged_config_schedules_checks(daemon):
    os.environ["GPUFERRYD_SCHEDULE"] = "100ms"
    server = daemon("v100", f"--config={ROOT}/deploy/systemd/gpuferryd.toml")
    wait_for(lambda: server.client.json("history")["checks"])


def test_the_client_reads_its_own_file(daemon, home):
    folder = home / ".config/gpuferry"
    folder.mkdir(parents=True)
    (folder / "client.toml").write_text(f'server = "{daemon("t4").address}"\nformat = "csv"\n')
    assert "Tesla T4" in Client()("devices").stdout.splitlines()[1]
    assert "Tesla K80" in Client("--simulate", "k80")("devices").stdout


@pytest.mark.parametrize("listen", ["localhost:0", "[::1]:0", "unix:socket"])
def test_each_kind_of_address_works_beside_a_proxy_and_is_never_shared(
    daemon, dead_address, listen
):
    if listen.startswith("localhost"):
        need_localhost()
    if listen.startswith("["):
        need_ipv6()
    for name in ("http_proxy", "https_proxy", "grpc_proxy"):
        os.environ[name] = f"http://{dead_address}"
    server = daemon(listen=listen)
    assert server.address in refused(f"--listen={server.address}", status=1)
    server.client(QUICK)


def test_a_state_folder_and_a_metrics_port_serve_one_daemon(daemon):
    server = daemon()
    assert str(server.process.pid) in refused(f"--state-dir={server.folder}", status=1)
    said = refused(f"--metrics-listen={server.metrics_address}", status=1)
    assert server.metrics_address in said and "--metrics-listen" in said
    assert "--metrics-listen" in refused("--metrics-listen=0")


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("--max-host-memory=100MiB", "run transfer --sizes 1GiB"),
        ("--max-pinned-memory=100MiB", "run transfer --sizes 1GiB"),
        ("--max-device-memory=100MiB", "run transfer --sizes 1GiB"),
        ("--max-cases=5", "run transfer"),
        ("--max-run-time=1m", "run transfer --timeout 2m"),
        ("--max-request-size=1KiB", ENDLESS),
    ],
)
def test_a_refusal_names_the_limit(daemon, limit, words):
    client = daemon("v100", limit).client
    assert limit.split("=")[0] in client(words, status=2).stderr
    client(QUICK)


def test_a_full_queue_refuses_more(daemon):
    server = daemon("v100,busy=0", "--max-queue=1")
    first = server.client.detach(QUICK)
    wait_for(lambda: "start_time" in server.show(first))
    server.client.detach(QUICK)
    assert "--max-queue" in server.client(QUICK, status=3).stderr


def test_a_daemon_without_a_driver_stays_up_and_says_why(daemon):
    if os.path.exists("/proc/driver/nvidia"):
        pytest.skip("this machine has an NVIDIA driver")
    server = daemon(None)
    said = server.client("check", status=4).stderr
    assert "no NVIDIA driver" in said or "built without CUDA" in said
    assert server.series("gpuferry_devices") == [0]
