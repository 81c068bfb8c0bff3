"""Under gpuferry accelerate, a program's streams, terminal, signals and status stay its own."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from programs import PATIENCE, Client, children, is_alive, run, wait_for

gpuferry = Client()
# Prints each signal as it comes. Real-time ones come last, so SIGRTMIN ends it with all seen.
LISTENER = """
import signal
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMIN:
    print(signal.Signals(number).name, flush=True)
"""


def listen(background, **options):
    command = gpuferry.command("accelerate --", sys.executable, "-c", LISTENER)
    process = background(*command, stdout=subprocess.PIPE, text=True, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def is_stopped(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


def test_the_program_gets_its_words_and_streams_and_gives_its_status():
    script = 'cat; printf "[%s]" "$@"; echo theirs >&2; exit 42'
    words = ["--help", "--", "", "a b", "$HOME"]
    done = gpuferry("accelerate -- sh -c", script, "sh", *words, input="in", status=42)
    assert done.stdout == "in[--help][--][][a b][$HOME]"
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["theirs", "gpuferry"]


def test_it_inherits_what_it_would_have():
    show = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; umask"
    start = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    start = ["bash", "-c", 'ulimit -Sn 200; exec 7</dev/null "$@"', "bash", *start]
    expected = run(*start, "bash", "-c", show).stdout
    assert run(*start, *gpuferry.command("accelerate -- bash -c", show)).stdout == expected


@pytest.mark.parametrize("flags", ["", "--quiet"])
def test_a_program_that_cannot_start_gives_a_shells_status(flags):
    Path("data").touch()
    for name, status in (("no-such-program", 127), ("./data", 126)):
        (line,) = gpuferry(f"accelerate {flags} -- {name}", status=status).stderr.splitlines()
        assert line.startswith("error: ") and name in line


@pytest.mark.parametrize("name", ["INT", "KILL", "SEGV", "PIPE"])
def test_it_ends_by_the_programs_signal(name):
    script = f"import signal as s; s.signal(2, 0); s.signal(13, 0); s.raise_signal(s.SIG{name})"
    status = -signal.Signals["SIG" + name]
    done = gpuferry("accelerate --", sys.executable, "-c", script, status=status)
    assert done.stderr.startswith("gpuferry: ")


def test_each_signal_is_passed_on_once(background):
    process = listen(background)
    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"):
        process.send_signal(signal.Signals[name])
        assert process.stdout.readline() == name + "\n"
    process.send_signal(signal.SIGRTMIN)
    assert process.stdout.read() == "" and process.wait(PATIENCE) == 0


def test_the_terminals_interrupt_is_not_doubled(background):
    ours, theirs = pty.openpty()
    process = listen(
        background,
        stdin=theirs,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    # Stopped, so that a second signal could not merge with the first.
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: is_stopped(process.pid))
    os.write(ours, b"\x03")
    assert process.stdout.readline() == "SIGINT\n"
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGRTMIN)
    assert process.stdout.read() == "" and process.wait(PATIENCE) == 0
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_stops_and_goes_on_as_one(background, send):
    process = listen(background, process_group=0)
    (program,) = children(process.pid)
    for _ in range(20):
        send(process.pid, signal.SIGTSTP)
        wait_for(lambda: is_stopped(program) and is_stopped(process.pid))
        send(process.pid, signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "SIGUSR1\n"
        wait_for(lambda: not is_stopped(program) and not is_stopped(process.pid))
    process.send_signal(signal.SIGRTMIN)
    assert process.wait(PATIENCE) == 0


def test_a_program_that_is_stopped_alone_goes_on_alone(background):
    process = listen(background, process_group=0)
    (program,) = children(process.pid)
    os.kill(program, signal.SIGTSTP)
    wait_for(lambda: is_stopped(program))
    os.kill(program, signal.SIGCONT)
    process.send_signal(signal.SIGRTMIN)
    assert process.wait(PATIENCE) == 0


def test_killing_the_command_kills_the_program(background):
    process = listen(background)
    (program,) = children(process.pid)
    process.kill()
    wait_for(lambda: not is_alive(program))


def test_it_waits_for_no_daemonised_child():
    done = gpuferry("accelerate -- sh -c", "setsid sleep 1000 <&- >&- 2>&- & echo $!")
    daemon = int(done.stdout)
    assert is_alive(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_a_pipe_closes_when_the_program_closes_it(background):
    command = gpuferry.command("accelerate -- sh -c", "exec >&-; read line")
    process = background(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.read() == b"" and process.poll() is None
    process.stdin.close()


def test_a_closed_standard_error_does_not_change_the_status():
    read, write = os.pipe()
    os.close(read)
    command = gpuferry.command("accelerate -- sh -c", "exit 3")
    assert subprocess.run(command, stderr=write, timeout=PATIENCE).returncode == 3
    os.close(write)
    run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command, status=3)
