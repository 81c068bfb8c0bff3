"""--server ssh://HOST, through a real sshd on loopback."""

import gzip
import json
import os
import signal
from pathlib import Path

import pytest
from programs import BIN, ENDLESS, QUICK, Client, events_until, tool, wait_for
from ssh_server import configure, script

import gpuferry


def fleet(client, hosts, *options, status):
    """Each host's row."""
    listed = "\n".join(f"ssh://{host}" for host in hosts)
    report = client.json(f"fleet {QUICK} --hosts -", *options, input=listed, status=status)
    return {row["host"].removeprefix("ssh://"): row for row in report["rows"]}


@pytest.fixture
def ssh(home, sshd):
    """Makes clients for the hosts "gpubox*", whose gpuferry has these further settings."""
    sshd("gpubox", "AllowTcpForwarding no")

    def client(settings):
        far = script("it's far", f'echo Welcome\n{settings} exec "{BIN}/gpuferry" "$@"')
        return Client(f"--ssh-command=ssh -F {home}/ssh_config", f"--remote-program={far}")

    return client


def test_a_running_daemon_is_reached_and_ctrl_c_cancels_through_the_tunnel(ssh, daemon):
    server = daemon("v100,pace=1")
    client = ssh(f"GPUFERRY_SERVER={server.address}")
    assert client.json(QUICK, "--server=ssh://gpubox") == server.show("last")
    client("runs baseline last --server=ssh://gpubox")  # The daemon knows the ssh user.
    with client.start(ENDLESS, "--server=ssh://gpubox") as process:
        events_until(process, "measurement")
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert server.show("last")["state"] == "RUN_STATE_CANCELLED"


def test_a_private_daemon_starts_where_none_answers(ssh, dead_address):
    client = ssh(f"GPUFERRY_SERVER={dead_address} GPUFERRYD_SIMULATE=t4")
    result = client.json("check --server=ssh://gpubox")
    assert client.json("runs show last --server=ssh://gpubox") == result
    assert "--detach" in client("check --detach --server=ssh://gpubox", status=2).stderr
    Path("hosts").write_text("ssh://gpubox\n")
    assert client.json("fleet check --hosts hosts")["rows"][0]["verdict"] == "VERDICT_PASS"


def test_no_private_daemon_stands_in_for_an_installed_service(ssh, home, dead_address):
    Path("gpuferryd.service").touch()
    client = ssh(f"GPUFERRY_SERVER={dead_address} GPUFERRYD_SIMULATE=t4")
    assert "service is down" in client("health --server=ssh://gpubox", status=3).stdout
    assert "service is down" in str(fleet(client, ["gpubox"], status=3)["gpubox"])
    with pytest.raises(gpuferry.ConnectError, match="service is down"):
        gpuferry.connect(
            "ssh://gpubox", ssh_command="ssh -F ssh_config", remote_program=f"{home}/it's far"
        )
    assert not Path(".local").exists()
    client("devices --server=ssh://gpubox --simulate=v100")
    ssh("GPUFERRY_LOCAL=1 GPUFERRYD_SIMULATE=t4")("devices --server=ssh://gpubox")


def test_a_missing_program_and_a_refused_login_are_told_apart(ssh, dead_address):
    client = ssh(f"GPUFERRY_SERVER={dead_address}")
    absent = client("devices --server=ssh://gpubox --remote-program=/absent", status=3)
    assert "PATH" in absent.stderr
    Path("user.pub").write_text("")
    assert "Permission denied" in client("devices --server=ssh://gpubox", status=3).stderr


@pytest.mark.parametrize(
    "setting",
    [
        "RemoteCommand tmux attach",
        "RequestTTY force\nEscapeChar P",
        "SessionType none",
        "ForkAfterAuthentication yes",
        "StdinNull yes",
        "PermitLocalCommand yes\nLocalCommand touch local-command",
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
    ],
)
def test_settings_meant_for_other_sessions_are_overridden(ssh, daemon, setting):
    configure(setting)
    ssh(f"GPUFERRY_SERVER={daemon().address}")("devices --server=ssh://gpubox")
    assert not Path("local-command").exists()


@pytest.mark.parametrize("caller", ["command", "setup", "python"])
def test_no_host_gets_the_users_agent_or_display_or_a_lasting_connection(home, caller):
    wishes = "ForwardAgent yes\nForwardX11 yes\nControlMaster auto\nLocalForward 1 a:1\n"
    Path("config").write_text(wishes)
    # With -G, ssh prints its settings and connects to nothing.
    spy = script("spy", f'exec {tool("ssh")} -F config -G "$@" >settings')
    if caller == "python":
        with pytest.raises(gpuferry.ConnectError):
            gpuferry.connect("ssh://gpubox", ssh_command=str(spy))
    else:
        Path("a.tgz").write_bytes(gzip.compress(b""))
        words = "setup gpubox a.tgz" if caller == "setup" else "devices --server=ssh://gpubox"
        Client(f"--ssh-command={spy}")(words, status=3)
    settings = Path("settings").read_text().splitlines()
    assert {"forwardagent no", "forwardx11 no", "controlmaster false"} <= set(settings)
    assert not [line for line in settings if line.startswith("localforward")]


@pytest.mark.parametrize(
    ("unknown", "setting"),
    [("SessionType", "RemoteCommand tmux attach"), ("RemoteCommand", "RequestTTY force")],
)
def test_an_old_ssh_gets_just_the_options_that_it_knows(ssh, daemon, home, unknown, setting):
    old = script("old", f'case "$*" in *{unknown}*) exit 255; esac\nexec ssh "$@"')
    configure(setting)
    client = ssh(f"GPUFERRY_SERVER={daemon().address}")
    client("devices --server=ssh://gpubox", f"--ssh-command={old} -F {home}/ssh_config")


@pytest.mark.slow
def test_hosts_behind_a_jump_host_all_get_past_its_max_startups(ssh, sshd, daemon, dead_address):
    sshd("jump", "MaxStartups 2")
    configure(f"Host gpubox* dead\nProxyJump jump\nHost dead\nPort {dead_address.split(':')[1]}")
    live = [f"gpubox{i}" for i in range(8)]
    client = ssh(f"GPUFERRY_SERVER={daemon().address}")
    rows = fleet(client, ["dead", *live], "--connect-timeout=100s", "--out=saved", status=3)
    assert "past MaxStartups" in Path("jump.log").read_text()
    states = [json.loads(file.read_text())["state"] for file in Path("saved").glob("*gpubox*")]
    assert states == ["RUN_STATE_SUCCEEDED"] * len(live)
    assert "connect failed" in str(rows["dead"])
    assert Path("jump.log").read_text().count("Accepted publickey") == len(live) + 1


def test_a_jump_host_that_refuses_the_login_is_not_tried_again(ssh, sshd, dead_address):
    sshd("jump", "DenyUsers *")
    configure("Host gpubox\nProxyJump jump")
    rows = fleet(ssh(f"GPUFERRY_SERVER={dead_address}"), ["gpubox"], status=3)
    assert "Permission denied" in str(rows["gpubox"])
    assert Path("jump.log").read_text().count("listed in DenyUsers") == 1


def test_silent_hosts_do_not_hold_up_a_live_one(ssh, daemon, home):
    """The silent ones come first, and end only once the live one has logged in."""
    os.mkfifo("gate")
    gate = os.open("gate", os.O_RDWR)
    silent = [f"silent{i}" for i in range(40)]
    wrapper = script(
        "wrapper", 'case "$*" in *silent*) read -r line <gate; exit 255; esac\nexec ssh "$@"'
    )
    Path("hosts").write_text("\n".join(f"ssh://{host}" for host in [*silent, "gpubox"]))
    server = daemon()
    with ssh(f"GPUFERRY_SERVER={server.address}").start(
        f"fleet {QUICK} --hosts hosts --connect-timeout 1h",
        f"--ssh-command={wrapper} -F {home}/ssh_config",
    ) as process:
        try:
            wait_for(lambda: server.client.json("runs list").get("runs"))
        finally:
            os.write(gate, b"\n" * len(silent))
        assert process.communicate()[0].count("HOST_STATUS_MEASURED") == 1
    os.close(gate)


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero", "yes >&2"])
def test_endless_output_before_the_greeting_is_refused(ssh, flood):
    far = script("flood", f"exec {flood}")
    rows = fleet(ssh(""), ["gpubox"], f"--remote-program={far}", "--connect-timeout=1h", status=3)
    assert "1 MiB" in str(rows["gpubox"])


@pytest.mark.slow
def test_a_trickle_of_lines_does_not_put_off_the_timeout(ssh):
    far = script("trickle", "while /bin/echo; do :; done")
    rows = fleet(ssh(""), ["gpubox"], f"--remote-program={far}", "--connect-timeout=2s", status=3)
    assert "in time" in str(rows["gpubox"])


def test_long_start_up_output_on_both_streams_is_skipped(ssh, daemon):
    chatter = "head -c 400000 /dev/zero >&2; head -c 400000 /dev/zero;"
    client = ssh(f"{chatter} GPUFERRY_SERVER={daemon().address}")
    fleet(client, ["gpubox"], "--connect-timeout=100s", status=0)
