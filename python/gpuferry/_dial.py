"""Starts a bridge over ssh, or to a private daemon on this machine, and explains its failure."""

import errno
import random
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from importlib import resources

from ._bridge import Bridge
from ._entrance import Entrance
from ._errors import ConnectError, Error, InputError
from ._installed import need_command
from ._settings import Settings
from ._text import quoted

# Long enough to type a passphrase, or for a private daemon to verify its history.
_PATIENT_SECONDS = 180
_LOGIN_ATTEMPTS = 12
_BAD_INPUT, _COMMAND_NOT_FOUND = 2, 127

_PROGRESS = re.compile("Authenticated to|Transferred: sent|Bytes per second|Permanently added")
# Before the server's version line, as past its MaxStartups.
_EARLY_HANG_UP = re.compile(
    "(_exchange_identification|banner exchange).*(Connection closed|Connection reset|Broken pipe)"
)
# When a jump host's ssh fails in one of these ways, the outer ssh adds that it was hung up on.
_REFUSAL = re.compile(
    "open failed|forwarding (request )?failed|connect to host|Could not resolve|Permission denied"
    "|verification failed|Received disconnect|Unable to negotiate"
)


class _Dropped(ConnectError):
    """The server had too many logins under way."""


def _accepts(ssh: Sequence[str], options: Sequence[str]) -> bool:
    """ssh reads its options in order, so it reaches -V only if it knows all before it."""
    try:
        command = [*ssh, *options, "-V"]
        subprocess.run(command, input=b"", capture_output=True, timeout=10, check=True)
    except (subprocess.SubprocessError, OSError):
        return False
    return True


@cache
def _overrides(ssh: tuple[str, ...]) -> list[str]:
    lines = (resources.files("gpuferry") / "ssh_options.txt").read_text().splitlines()
    always, *newer = (line.split() for line in lines if line.startswith("-"))
    return always + [option for group in newer if _accepts(ssh, group) for option in group]


def ssh_running(settings: Settings, interactive: bool, remote: str) -> list[str]:
    """The ssh that hands `remote` to the far user's shell."""
    if not shutil.which(settings.ssh_command[0]):
        raise InputError(
            f"there is no program {quoted(settings.ssh_command[0])}",
            "install OpenSSH's client, or name it with ssh_command",
        )
    command = [*settings.ssh_command, *_overrides(settings.ssh_command)]
    if not interactive:
        command += ["-oBatchMode=yes", "-oLogLevel=VERBOSE"]
    if settings.address.port is not None:
        command.append(f"-p{settings.address.port}")
    return [*command, "--", settings.address.host, remote]


def _bridge_command(settings: Settings) -> str:
    home = "~/" if settings.remote_program.startswith("~/") else ""
    words = [settings.remote_program.removeprefix(home), "bridge"]
    words += ["--simulate", settings.simulate] if settings.simulate else []
    if settings.remote_program == "gpuferry":
        # `gpuferry setup` links into ~/.local/bin, which few PATHs have without a login shell.
        words = ["sh", "-c", 'PATH="$PATH:$HOME/.local/bin"; exec "$@"', "sh", *words]
    return home + shlex.join(words)


def _complaints(errors: str) -> list[str]:
    return [line for line in errors.splitlines() if line and not _PROGRESS.search(line)]


def last_words(errors: str) -> str:
    """Of an ssh that failed, or of what it ran."""
    return "".join(_complaints(errors)[-1:])[:500]


def _explain(status: int | None, errors: str, over_ssh: bool) -> Error:
    if own := re.search(r"^error: (.*?)\s*(?:^hint: (.*?)\s*)?\Z", errors, re.M | re.S):
        return (InputError if status == _BAD_INPUT else ConnectError)(own[1], own[2])
    if over_ssh and status == _COMMAND_NOT_FOUND:
        hint = "install it with gpuferry.setup(), or name it with remote_program"
        return ConnectError("gpuferry is not on the PATH there", hint)
    lines = _complaints(errors)
    hint = "see whether plain ssh to that host works" if over_ssh else "try gpuferry --local check"
    if not lines:
        ended = "it gave no answer" if status is None else f"it exited with status {status}"
        return ConnectError(ended, hint)
    if not any(map(_EARLY_HANG_UP.search, lines)):
        return ConnectError(last_words(errors), hint)
    refusal = next(filter(_REFUSAL.search, lines), None)
    return ConnectError(refusal[:500], hint) if refusal else _Dropped(last_words(errors), hint)


def _start(
    command: Sequence[str], settings: Settings, interactive: bool, check_wanted: Callable[[], None]
) -> tuple[Bridge, Entrance]:
    patience = _PATIENT_SECONDS if interactive or settings.local else 0
    deadline = time.monotonic() + max(patience, settings.connect_timeout)

    def keep_waiting() -> None:
        check_wanted()
        if time.monotonic() > deadline:
            raise ConnectError("no answer in time")

    try:
        with ExitStack() as on_failure:
            bridge = Bridge(command, interactive)
            on_failure.callback(bridge.close, patience=0)
            if not (entrance := bridge.wait_for_greeting(keep_waiting)):
                raise _explain(*bridge.failure(), over_ssh=not settings.local)
            on_failure.pop_all()
            return bridge, entrance
    except OSError as error:
        hint = "in a fleet, lower parallel" if error.errno == errno.EMFILE else None
        message = f"this machine could not start {command[0]}: {error.strerror}"
        raise Error(message, hint, fault="gpuferry") from None


def bridge_to_private_daemon(
    settings: Settings, check_wanted: Callable[[], None]
) -> tuple[Bridge, Entrance]:
    command = [need_command("a private daemon"), "bridge", "--local"]
    command += [f"--simulate={settings.simulate}"] if settings.simulate else []
    command += [f"--data-dir={settings.data_dir}"] if settings.data_dir else []
    return _start(command, settings, False, check_wanted)


def bridge_over_ssh(
    settings: Settings, interactive: bool, check_wanted: Callable[[], None]
) -> tuple[Bridge, Entrance]:
    command = ssh_running(settings, interactive, _bridge_command(settings))
    for attempt in range(1, _LOGIN_ATTEMPTS):
        try:
            return _start(command, settings, interactive, check_wanted)
        except _Dropped:
            # At random, so that a fleet's logins spread out.
            until = time.monotonic() + random.uniform(0, attempt * settings.connect_timeout / 20)
            while time.monotonic() < until:
                check_wanted()
                time.sleep(0.05)
    return _start(command, settings, interactive, check_wanted)
