"""`gpuferry credentials` makes a folder that is whole, and that git leaves alone."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from programs import Client, run, tool

client = Client()


def test_several_at_once_give_one_set_that_works(daemon):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client, ["credentials keys"] * 8))
    files = ["--tls-cert=keys/server.pem", "--tls-key=keys/server.key"]
    server = daemon("v100", *files, "--tls-client-ca=keys/ca.pem")
    server.client(
        "devices --tls-ca keys/ca.pem --tls-cert keys/client.pem --tls-key keys/client.key"
    )


def test_an_authoritys_key_that_does_not_match_is_refused():
    for folder in ("keys", "other"):
        client("credentials", folder)
    shutil.copy("other/ca.key", "keys")
    before = Path("keys/server.pem").read_text()
    assert "ca.key" in client("credentials keys", status=2).stderr
    assert Path("keys/server.pem").read_text() == before


@pytest.mark.parametrize("folder", ["keys", "."])
def test_git_takes_no_credential_and_all_else(folder):
    def git(*words):
        return run(tool("git"), *words).stdout.split()

    git("init", "--quiet")
    Path(".gitignore").write_text("*.log")
    for name in ("train.py", "train.log"):
        Path(name).touch()
    client("credentials", folder)
    git("add", "--all")
    assert git("ls-files") == [".gitignore", "train.py"]
