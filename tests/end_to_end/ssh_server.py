"""A real sshd on loopback."""

import getpass
import os
from pathlib import Path

import pytest
from programs import free_port, run, tool, wait_for


@pytest.fixture
def sshd(home, background):
    """Starts servers with these further settings, each under a name in ssh_config."""
    # Root's account may be locked, which only PAM lets in; and only root can use PAM.
    pam = "yes" if os.geteuid() == 0 else "no"
    if pam == "yes":
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("known").write_text(f"ours {Path('host.pub').read_text()}")
    Path("ssh_config").write_text(
        f"HostName 127.0.0.1\nHostKeyAlias ours\nUser {getpass.getuser()}\n"
        f"IdentityFile {home}/user\nIdentitiesOnly yes\nUserKnownHostsFile {home}/known\n"
    )

    def start(name, settings):
        port, config = free_port(), home / f"{name}.config"
        config.write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {home}/user.pub\nUsePAM {pam}\n"
            f"SetEnv HOME={home} GPUFERRY_UNIT_DIR={home}\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\n{settings}\n"
        )
        configure(f"Host {name}*\nPort {port}")
        background(tool("sshd"), "-D", "-E", home / f"{name}.log", "-f", config)
        log = Path(f"{name}.log")
        wait_for(lambda: log.exists() and "Server listening" in log.read_text())

    return start


def configure(lines):
    with Path("ssh_config").open("a") as config:
        config.write(lines + "\n")


def script(name, body):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)
    return Path(name).resolve()
