import contextlib
import itertools
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from programs import Daemon, clean_environment, is_locked, stop, wait_for
from ssh_server import sshd  # noqa: F401

PRIVATE_DAEMON_LOCK = ".local/state/gpuferry/*/daemon.lock"

# A script's background job ignores SIGINT, and so would each program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home():
    """Each test's home and working folder. Its path is short enough for a Unix socket."""
    with (
        tempfile.TemporaryDirectory(prefix="e2e-", dir="/tmp") as folder,
        mock.patch.dict(os.environ, clean_environment(folder), clear=True),
        contextlib.chdir(folder),
    ):
        yield Path(folder)
        # A client that is killed, or exits at once, does not wait for its private daemon to stop.
        wait_for(lambda: not any(map(is_locked, Path(folder).glob(PRIVATE_DAEMON_LOCK))))


@pytest.fixture
def daemon(home):
    """Starts daemons. Each that is still running at the end must stop cleanly."""
    started = []
    numbers = itertools.count()

    def start(*options, folder=None, **named):
        started.append(Daemon(folder or home / f"daemon{next(numbers)}", *options, **named))
        return started[-1]

    yield start
    running = [each for each in started if each.process.poll() is None]
    statuses = [(each.stop(), each.log.read_text()) for each in running]
    assert not [log for status, log in statuses if status != 0]


@pytest.fixture
def background(home):
    """Starts other servers, which end with the test."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start
    for process in reversed(started):
        stop(process)


@pytest.fixture
def dead_address():
    """A port that the test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
