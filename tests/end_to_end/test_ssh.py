"""--server ssh://HOST, through a real sshd on loopback."""

import getpass
import os
import signal
import socket
from pathlib import Path

import pytest
from programs import BIN, ENDLESS, QUICK, Client, events_until, free_port, run, tool, wait_for


@pytest.fixture
def ssh(home, background):
    """Makes clients for the host "gpubox", whose gpuferry has these further settings."""
    sshd, port = tool("sshd"), free_port()
    # Root's account may be locked, which only PAM lets in; and only root can use PAM.
    pam = "yes" if os.geteuid() == 0 else "no"
    if pam == "yes":
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {home}/user.pub\nAllowTcpForwarding no\nUsePAM {pam}\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    Path("known").write_text(f"[127.0.0.1]:{port} {Path('host.pub').read_text()}")
    Path("ssh_config").write_text(
        f"Host gpubox\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        f"IdentityFile {home}/user\nIdentitiesOnly yes\nUserKnownHostsFile {home}/known\n"
    )
    background(sshd, "-D", "-E", home / "sshd.log", "-f", home / "sshd_config")

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening)

    def client(settings):
        far = home / "it's far"
        far.write_text(
            f'#!/bin/sh\necho Welcome\nHOME={home} {settings} exec "{BIN}/gpuferry" "$@"\n'
        )
        far.chmod(0o755)
        return Client(f"--ssh-command=ssh -F {home}/ssh_config", f"--remote-program={far}")

    return client


def test_a_running_daemon_is_reached_and_ctrl_c_cancels_through_the_tunnel(ssh, daemon):
    server = daemon("v100,pace=1")
    client = ssh(f"GPUFERRY_SERVER={server.address}")
    assert client.json(QUICK, "--server=ssh://gpubox") == server.show("last")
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


def test_a_missing_program_and_a_refused_login_are_told_apart(ssh, dead_address):
    client = ssh(f"GPUFERRY_SERVER={dead_address}")
    absent = client("devices --server=ssh://gpubox --remote-program=/absent", status=3)
    assert "not on the PATH" in absent.stderr
    Path("user.pub").write_text("")
    assert "Permission denied" in client("devices --server=ssh://gpubox", status=3).stderr
