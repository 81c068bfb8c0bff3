"""What the manual shows keeps working: the names in documented_names.toml, and exit statuses.

A name may be added to that file. Taking one out breaks users' scripts.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from programs import BIN, BUILD, QUICK, ROOT, Client, build_cuda_project, cuda_build, run

import gpuferry

HERE = Path(__file__).parent
DOCUMENTED = tomllib.loads((HERE / "documented_names.toml").read_text())
# It warns, so it has the fields and series of a GPU with a problem.
SLOW_MACHINE = "v100,generation=2,uplink=hidden"


def assert_has(kind, names_in):
    """`names_in` gives the present names for one key of that table."""
    lost = {key: set(names.split()) - set(names_in(key)) for key, names in DOCUMENTED[kind].items()}
    assert {key: names for key, names in lost.items() if names} == {}


def flags_by_command():
    """From the manual pages. A flag that takes a value ends in =."""
    flags = {}
    for program in ("gpuferry", "gpuferryd"):
        page = run(BIN / program, "--print-manual").stdout.replace("\\&", "").replace("\\-", "-")
        for section in f"{program}\n{page}".split("\n.SS "):
            flags[section.partition("\n")[0]] = [
                flag + "=" * bool(value)
                for spellings, value in re.findall(r"^\.B\n(-\S+)( .)?", section, re.M)
                for flag in spellings.split(",")
            ]
    for command in ("gpuferry run", "gpuferry fleet run"):
        flags[command] += [
            x for name in flags if name.startswith(f"{command} ") for x in flags[name]
        ]
    return flags


def test_commands_and_flags():
    """Settings and variables have their flags' names, and test_stored_files.py reads each."""
    assert_has("flags", flags_by_command().__getitem__)


def test_recipes():
    listed = Client().json("recipes")["recipes"]
    assert_has("recipes", lambda _: [recipe["name"] for recipe in listed])


def test_finding_codes():
    """Each finding's own test provokes it. This notices one that was renamed in both places."""
    folders = [ROOT / name for name in ("client", "lib", "server")]
    sources = [path for folder in folders for path in [*folder.rglob("*.cc"), *folder.rglob("*.h")]]
    texts = {text for path in sources for text in re.findall(r'"(\w+)"', path.read_text())}
    assert_has("findings", lambda _: texts)


def keys_in(value, prefix=""):
    if isinstance(value, list):
        return [key for item in value for key in keys_in(item, prefix)]
    if not isinstance(value, dict):
        return []
    return [x for k, item in value.items() for x in [prefix + k, *keys_in(item, f"{prefix}{k}.")]]


@pytest.fixture
def slow_host(daemon, home):
    """A daemon with two checks, which are also in the folders before and after."""
    server = daemon(SLOW_MACHINE, "--label=zone=a")
    (home / "hosts").write_text(server.address)
    server.client(QUICK)
    for folder in ("before", "after"):
        Client()("fleet check --hosts hosts --out", folder)
        (saved,) = (home / folder).iterdir()
        saved.rename(saved.with_name("host.json"))
    return server


def printed(server, words, form):
    client = Client() if words.startswith(("fleet", "diagnose")) else server.client
    words = words.replace("TRACE", str(HERE / "traces/blur.json.gz"))
    return client(words, f"--format={form}", status=None).stdout


def test_json_fields(slow_host):
    assert_has("json", lambda words: keys_in(json.loads(printed(slow_host, words, "json"))))


def test_csv_columns(slow_host):
    assert_has("csv", lambda words: printed(slow_host, words, "csv").split("\n")[0].split(","))


def labels_by_metric(page):
    labels = {name: set() for name in re.findall(r"^# TYPE gpuferry_(\w+)", page, re.M)}
    for name, pairs in re.findall(r"^gpuferry_(\w+?)(?:_count)?\{(.*)\}", page, re.M):
        labels.get(name, set()).update(re.findall(r'(\w+)="', pairs))
    return labels


def test_metrics_and_their_labels(slow_host):
    assert_has("metrics", labels_by_metric(slow_host.scrape()).__getitem__)


def test_python_names():
    def names_in(name):
        owner = gpuferry if name == "gpuferry" else getattr(gpuferry, name)
        return dir(owner("") if name == "Error" else owner(None) if name == "Run" else owner)

    assert_has("python", names_in)


def chart_values():
    """The values that have a default and that a template reads."""
    chart = ROOT / "deploy/helm/gpuferry"
    templates = "".join(path.read_text() for path in (chart / "templates").iterdir())
    used = tuple(re.findall(r"\.Values\.([\w.]+)", templates))
    defaults = yaml.safe_load((chart / "values.yaml").read_text())
    return [key for key in keys_in(defaults) if key.startswith(used)]


def test_chart_values():
    assert_has("chart", lambda _: chart_values())


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (0, "--simulate v100 check"),
        (0, f"--simulate {SLOW_MACHINE} check"),
        (1, f"--simulate {SLOW_MACHINE} check --strict"),
        (1, "--simulate v100,scale=0.4 check"),
        (2, "--simulate v100 check --gpu 7"),
        (2, "--simulate v100 runs show nosuch"),
        (2, "--simulate nosuch check"),
        (2, "--nosuch"),
        (3, "--server unix:nosuch devices"),
        (4, "--simulate v100,fault=corrupt check"),
        (4, "--simulate v100,fault=crash check"),
        (5, "--simulate v100,busy=0 check --when-busy skip"),
        (0, "--simulate v100 compat bandwidthTest"),
        (1, "--simulate v100,fault=corrupt compat bandwidthTest"),
    ],
)
def test_exit_statuses(status, words):
    Client()(words, status=status)


def test_the_daemons_exit_statuses(home):
    run(BIN / "gpuferryd", "--nosuch", status=2)
    (home / "file").touch()
    run(BIN / "gpuferryd", "--simulate=v100", "--state-dir=file/state", status=1)


def test_the_staged_librarys_symbols():
    cuda_build()
    assert_has(
        "symbols",
        lambda name: run("nm", "-D", "--defined-only", BUILD / "lib" / name).stdout.split(),
    )


@pytest.mark.slow
def test_the_staged_copier_builds_into_a_users_project_with_the_same_layout(home):
    build_cuda_project(HERE / "staged_in_tree", "app", f"-DGPUFERRY={ROOT}")
    assert (home / "app/app").exists()
