"""Installs gpuferry on an ssh host."""

from __future__ import annotations

import shlex
import subprocess
import sys
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from ._command import Call
from ._dial import last_words, ssh_running
from ._errors import ConnectError, InputError, RunError
from ._host import Host, connect
from ._settings import Options, Settings, read_settings
from ._text import StrPath, quoted

if TYPE_CHECKING:
    from typing_extensions import Unpack

_INSTALLED = "~/.local/lib/gpuferry/current/bin/gpuferry"
# Of setup.sh.
_REFUSED, _SHADOWED = 90, 91
_KINDS = {b"\x1f\x8b": "tarball", b"PK": "wheel"}


def _send(package: StrPath, settings: Settings) -> None:
    try:
        data = Path(package).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {quoted(package)}: {error.strerror}") from None
    if data[:2] not in _KINDS:
        raise InputError(f"{quoted(package)} is neither a wheel nor a .tar.gz file")
    lines = (resources.files("gpuferry") / "setup.sh").read_text().splitlines()
    script = " ".join(line.strip() for line in lines if not line.startswith("#"))
    interactive = sys.stdin is not None and sys.stdin.isatty()
    remote = shlex.join(["sh", "-c", script, "sh", _KINDS[data[:2]]])
    done = subprocess.run(
        ssh_running(settings, interactive, remote), input=data, capture_output=True
    )
    if done.returncode in (0, _SHADOWED):
        return
    cause = last_words(done.stderr.decode(errors="replace")) or f"status {done.returncode}"
    if done.returncode == _REFUSED:
        raise RunError(f"nothing was installed on {settings.address}: {cause}")
    hint = "see whether plain ssh to that host works"
    raise ConnectError(f"cannot reach {settings.address}: {cause}", hint)


def setup(host: str, package: StrPath | None = None, **options: Unpack[Options]) -> Host:
    """Installs gpuferry in the home folder on an ssh host, such as "me@gpu1", and connects to it.

    `package` is a Linux wheel or a tarball. Without one, it sends this machine's installation. The
    options are `connect`'s.
    """
    server = host if host.startswith("ssh://") else f"ssh://{host}"
    settings = read_settings(server, options)
    if package is not None:
        _send(package, settings)
    else:
        with Call("setup", purpose="setup without a wheel") as call:
            call.run([server], options)
            if call.status != 0:
                raise call.error()
    options["remote_program"] = _INSTALLED
    return connect(server, **options)
