"""Every command and Python write a file by the same rules, and leave nothing else behind."""

import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from bad_luck import SmallDisk, preloading
from programs import BUILD, ROOT, Client, run, wait_for
from ssh_server import script

PROGRAM = BUILD / "tests/recorder/fake_cuda_program"
SAVE = """
import sys, gpuferry
try:
    gpuferry.load(sys.argv[1])[0].save(sys.argv[2])
except gpuferry.InputError as error:
    print(error, file=sys.stderr)
    sys.exit(2)
"""
client = Client()


@pytest.fixture(autouse=True)
def saved(home):
    """The run res/run.json."""
    Path("res").mkdir()
    Path("res/run.json").write_text(Client("--simulate=v100")("check --format=json").stdout)


@pytest.fixture(params=["report", "export", "diagnose", "python"])
def writer(request, home):
    """The command that writes to a path, and a word that its output has."""
    source = home / "res/run.json"
    python = ["env", f"PYTHONPATH={ROOT}/python", sys.executable, "-c", SAVE, source]
    return {
        "report": (lambda to: client.command("report", source, "-o", to), "</html>"),
        "export": (lambda to: client.command("export", source, "-o", to), "pinned"),
        "diagnose": (
            lambda to: client.command("diagnose --offline --save", to, "--", PROGRAM),
            "traceEvents",
        ),
        "python": (lambda to: [*python, to], "MEMORY_PINNED"),
    }[request.param]


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_links_are_written_through_and_a_file_keeps_its_mode(writer):
    command, word = writer
    Path("private").touch(0o600)
    for link, target, mode in (("link", "private", 0o600), ("dangling", "res/new", 0o640)):
        Path(link).symlink_to(target)
        run(*command(link), umask=0o027)
        assert Path(link).is_symlink() and word in Path(target).read_text()
        assert mode_of(target) == mode


def test_a_pipe_and_standard_output_are_written_to(writer):
    command, word = writer
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(run, "cat", "pipe")
        run(*command("pipe"))
        assert word in read.result().stdout and Path("pipe").is_fifo()
    Path("log").write_text("earlier\n")
    run("sh", "-c", '"$@" >>log', "sh", *command("/dev/stdout"))
    assert Path("log").read_text().startswith("earlier\n") and word in Path("log").read_text()


def test_a_read_only_file_or_a_full_disk_leaves_the_old_text(writer, home):
    command, _ = writer
    Path("kept").write_text("old")
    Path("kept").chmod(0o444)
    assert "read-only" in run(*command("kept"), status=2).stderr
    assert Path("kept").read_text() == "old"
    with SmallDisk(home / "disk", "64k") as disk:
        (disk.seen / "kept").write_text("old")
        disk.fill()
        done = run(*disk.prefix, "env", f"TMPDIR={home}", *command(home / "disk/kept"), status=None)
        assert done.returncode != 0 and "No space left" in done.stderr
        assert (disk.seen / "kept").read_text() == "old" and len(os.listdir(disk.seen)) == 2


@pytest.mark.parametrize(
    "words",
    [
        "report res -o res/run.json",
        "report res/run.json -o link",
        "report res/run.json --peers res --trace hard -o new",
        "report res --prices prices.csv -o prices.csv",
        "report res/run.json -o new --trace ./new",
        "report res/run.json -o - --trace /dev/stdout",
        "export res -o hard",
        "--config empty.toml export res -o empty.toml",
        "diagnose --save train.sh -- ./train.sh",
        "diagnose --save train.sh -- sh train.sh",
        "diagnose --save prices.csv -- ./train.sh --data=prices.csv",
    ],
)
def test_an_output_may_be_neither_an_input_nor_another_output(words):
    def files():
        return {path: path.read_bytes() for path in Path().glob("[!.]*") if path.is_file()}

    Path("link").symlink_to("res/run.json")
    Path("hard").hardlink_to("res/run.json")
    Path("prices.csv").write_text("Simulated Tesla V100,3\n")
    Path("empty.toml").touch()
    script("train.sh", "touch ran")
    before = files()
    said = client(words, status=2).stderr
    assert "overwritten" in said or "two outputs" in said
    assert files() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_saving_leaves_no_temporary_file(home, number):
    Path("tmp").mkdir()
    # Nobody reads it, so the command cannot finish.
    os.mkfifo("pipe")
    with subprocess.Popen(
        client.command("diagnose --offline --save pipe --", PROGRAM),
        env=os.environ | {"TMPDIR": str(home / "tmp")},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: Path(f"/proc/{process.pid}/wchan").read_text() == "wait_for_partner")
        assert os.listdir("tmp")
        process.send_signal(number)
        assert process.wait() == -number
    assert not os.listdir("tmp")


def test_ctrl_c_in_an_export_leaves_no_draft():
    Path("out").mkdir()
    command = client.command("export res -o out/table.csv")
    run(*preloading("kill_at_rename", "KILL_AT_RENAME=1", "KILL_WITH=2"), *command, status=-2)
    assert not os.listdir("out")
