"""`gpuferry setup`, through a real sshd on loopback, whose home is the test's."""

import re
import shlex
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from programs import BIN, Client
from ssh_server import script

import gpuferry


@pytest.fixture
def client(home, sshd):
    sshd("gpubox", "")
    return Client(f"--ssh-command=ssh -F {home}/ssh_config", "--simulate=v100")


def tarball(name, **programs):
    """A release whose programs run this build's, unless they are given."""
    tree = Path("tree")
    shutil.rmtree(tree, ignore_errors=True)
    (tree / "bin").mkdir(parents=True)
    for program in ("gpuferry", "gpuferryd", "gpuferry-worker"):
        if body := programs.get(program, f'exec "{BIN}/{program}" "$@"'):
            script(tree / "bin" / program, body)
    with tarfile.open(name, "w:gz") as archive:
        archive.add(tree, "gpuferry-1.2.3-linux-x86_64")
    return name


def releases():
    return set(Path(".local/lib/gpuferry").glob("release.*"))


def test_after_one_command_both_clients_find_the_program(client, home):
    assert "gpuferry setup" in client("devices --server ssh://gpubox", status=3).stderr
    done = client("setup gpubox", tarball("it's new.tar.gz"))
    assert "V100" in done.stdout and "gpuferry --server ssh://gpubox check" in done.stderr
    assert client.json("check --server ssh://gpubox")["verdict"] == "VERDICT_PASS"
    ssh = f"ssh -F {home}/ssh_config"
    with gpuferry.connect("ssh://gpubox", ssh_command=ssh, simulate="v100") as host:
        assert host.health().fitness == "fit"


def test_it_sends_its_own_installation_and_python_sends_a_package(client, home):
    assert "V100" in client("setup gpubox").stdout
    first = releases()
    ssh = f"ssh -F {home}/ssh_config"
    with gpuferry.setup("gpubox", tarball("a.tgz"), ssh_command=ssh, simulate="v100") as host:
        assert host.check().verdict == "pass"
    assert releases() > first
    with pytest.raises(gpuferry.RunError, match="bin/gpuferryd"):
        gpuferry.setup("gpubox", tarball("source.tgz", gpuferryd=None), ssh_command=ssh)


def test_an_upgrade_keeps_the_history_and_only_the_release_before(client):
    client("setup ssh://gpubox", tarball("a.tgz"))
    first = releases()
    checked = client.json("check --server ssh://gpubox")
    for _ in range(2):
        client("setup gpubox a.tgz")
    assert len(releases()) == 2 and not releases() & first
    assert client.json("runs show last --server ssh://gpubox") == checked


def test_a_bad_tarball_leaves_the_installed_release_working(client):
    whole = Path(tarball("good.tgz")).read_bytes()
    client("setup gpubox good.tgz")
    before = releases()
    Path("cut.tgz").write_bytes(whole[: len(whole) // 2])
    Path("page.tgz").write_text("<html>Not Found</html>")
    for name, status, words in (
        ("absent.tgz", 2, "No such file"),
        ("page.tgz", 2, ".tar.gz"),
        (".", 2, ".tar.gz"),
        ("cut.tgz", 4, "unpack"),
        (tarball("source.tgz", gpuferryd=None), 4, "bin/gpuferryd"),
        (tarball("idle.tgz", **{"gpuferry-worker": None}), 4, "bin/gpuferry-worker"),
        (tarball("new.tgz", gpuferry="echo GLIBC_9 not found >&2; exit 1"), 4, "GLIBC_9"),
    ):
        assert words in client("setup gpubox", name, status=status).stderr
        assert releases() == before
    client("devices --server ssh://gpubox")


@pytest.mark.slow
def test_hosts_that_share_a_home_can_be_set_up_at_once(client):
    # Slow enough that each installation is under way when another ends.
    tarball("a.tgz", gpuferryd=f'sleep 0.$(($$ % 3)); exec "{BIN}/gpuferryd" "$@"')
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(client, ["setup gpubox a.tgz"] * 6))
    client("check --server ssh://gpubox")
    assert len(releases()) == 2


def test_a_program_that_the_user_put_there_is_spared(client):
    Path(".local/bin").mkdir(parents=True)
    own = script(".local/bin/gpuferry", "exit 7")
    said = client("setup gpubox", tarball("a.tgz")).stderr
    assert own.read_text().endswith("exit 7\n") and ".local/bin/gpuferry" in said
    client("", *shlex.split(re.search("Next: gpuferry (.*)", said)[1]))


def test_a_refused_login_is_unreachable(client):
    Path("user.pub").write_text("")
    assert "Permission denied" in client("setup gpubox", tarball("a.tgz"), status=3).stderr
