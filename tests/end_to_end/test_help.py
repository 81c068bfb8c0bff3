"""--help says what a command takes, and no more."""

import re

import pytest
from golden import assert_golden
from programs import Client

from gpuferry import _spec

NEEDED = {"advise": "--in 1MB --out 1MB --kernel 1ms"}
FIELDS = {"--memory": "Memory", "--strategy": "Strategy", "--direction": "Direction"}


def own_options(words):
    """The text of each, by its name."""
    section = Client()(words, "--help").stdout.split("\nOptions:\n")[1].split("\n\n")[0]
    lines = re.sub(r"\n {20,}", "  ", section).splitlines()
    return {line.split()[0]: line for line in lines}


def test_the_pages():
    assert_golden("help", "".join(Client()(f"{words} --help").stdout for words in ("", "run")))


def test_every_command_is_in_a_group():
    usage = Client()("--help").stdout
    assert "\nCommands:" not in usage and "\nOptions:" not in usage
    assert usage.index("  check ") < usage.index("  --server")


def test_an_experiment_or_a_recipe_lists_only_its_own_options():
    overlap = own_options("run overlap")
    assert "--chunks" in overlap and not {"--direction", "--copies", "--in"} & set(overlap)
    assert own_options("run matmul-overlap") == own_options("fleet run overlap") == overlap
    assert "--chunks COUNTS" not in Client()("run --help").stdout
    assert "run transfer --help" in Client()("run transfer --chunks 2", status=2).stderr


@pytest.mark.parametrize(
    "experiment", ["advise", "batch", "file", "offload", "overlap", "transfer"]
)
def test_the_values_listed_are_those_that_the_daemon_takes(daemon, experiment):
    client = daemon("h100").client
    for flag, text in own_options(f"run {experiment}").items():
        if flag not in FIELDS:
            continue
        terms = _spec.RunSpec.DESCRIPTOR.file.pool.FindEnumTypeByName(f"gpuferry.v1.{FIELDS[flag]}")
        names = {v.name.split("_", 1)[1].lower().replace("_", "-") for v in terms.values[1:]}
        words = f"run {experiment} {NEEDED.get(experiment, '')} --dry-run {flag}"
        taken = {name for name in names if client(words, name, status=None).returncode == 0}
        assert names & set(re.findall(r"[\w-]+", text)) == taken, flag
