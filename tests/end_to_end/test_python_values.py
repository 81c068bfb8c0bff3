"""The Python package reads values and arguments as the command line does."""

import json
import random
import re
from datetime import timedelta

import pytest
from google.protobuf.json_format import MessageToDict, Parse
from programs import BUILD, Client, run

from gpuferry import InputError, _spec, _values
from gpuferry._address import parse_address
from gpuferry._channel import is_exempt
from gpuferry._hosts_file import parse_hosts

NUMBERS = "0 1 2 7 64 007 1000 1.5 .25 3. 0.1 3.2e7 1e3 1e 1e400 2^25 2^64 1_000 -1 . x".split()
NUMBERS += ["18446744073709551615", "18446744073709551616", "9007199254740993", "1" * 101, ""]
UNITS = [
    "",
    "",
    " ",
    "B",
    "k",
    "K",
    "kB",
    "KiB",
    "Mi",
    "MB",
    " MiB",
    "g",
    "Gb",
    "TB",
    "P",
    "i",
    "kk",
]
TIME_UNITS = ["ns", "us", "µs", "ms", "s", "S", " s", "m", "min ", "h", "d", "w", "", "sec"]
HOSTS = (
    "gpu1 GPU-1.example.com a_b 10.0.0.5 127.0.0.1 127.9.9.9 localhost LocalHost unix 7461".split()
)
HOSTS += (
    "::1 [::1] fe80::1%eth0 [fe80::1%e/0] [2001:db8::5] [gpu1] -oProxyCommand=x a/b é ::".split()
)
HOSTS += ["", "a b", "/run/x.sock", "//run/x.sock", "x" * 110]
BLOCKS = "* 10.0.0.0/8 10.0.0.9/24 10.1.0.0/16 10.0.0.0/33 2001:db8::/32 [2001:db8::]/64".split()
BLOCKS += "*.example.com .example.com example.com:7461 example.com:80 2001:db8:0::5".split()


def whole(pick):
    return pick(NUMBERS) + pick(UNITS)


def wholes(pick):
    def item():
        step = pick(["", "", ":" + pick(NUMBERS), "+" + whole(pick)])
        return pick([whole(pick), f"{whole(pick)}..{whole(pick)}{step}"])

    return pick([",", ", "]).join(item() for _ in range(pick([1, 1, 1, 2])))


def address(pick):
    scheme = pick(
        ["", "", "", " ", "ssh://", "ssh://me@", "ssh://a@b.c@", "ssh://@", "unix:", "x://"]
    )
    return scheme + pick(HOSTS) + pick(["", "", "", ":22", ":0", ":65536", ":", ":x", "/", "\n"])


def hosts_file(pick):
    noise = ["", "# a", "; b", "[gpus]", "Host", "\ufeff", "a b", "slots=8"]
    noise += ["host,zone", "zone;Address", "host,port", "[gpus:children]", "[all:vars]"]
    after = ["", "", " slots=8", "\t# x", ",gpu2", ";", "\u00a0", '"']
    after += [" ansible_host=10.0.0.5", " ansible_host=", ",gpu2,gpu3"]
    names = [*HOSTS[:8], "ssh://gpu1", "GPU1:7461", "[::1]", "a/b"]
    lines = [pick([pick(noise), pick(names) + pick(after)]) for _ in range(4)]
    return pick(["\n", "\r\n", "\r"]).join(lines)


def listed(parse):
    return lambda text: ",".join(map(str, _values.parse_list(text, parse)))


KINDS = {
    "sizes": (wholes, listed(_values.parse_size)),
    "counts": (wholes, listed(_values.parse_count)),
    "seconds": (
        lambda pick: "".join(pick(NUMBERS) + pick(TIME_UNITS) for _ in range(pick([1, 1, 2]))),
        _values.parse_seconds,
    ),
    "rate": (lambda pick: whole(pick) + pick(["", "/s", "/S", "ps"]), _values.parse_rate),
    "number": (
        lambda pick: pick([*NUMBERS, "nan", "inf"]) + pick(["", "%", " %", "%%"]),
        _values.parse_number,
    ),
    "address": (address, lambda x: f"{(a := parse_address(x))}{' local' * a.is_local}"),
    "hosts": (hosts_file, lambda text: " ".join(f"{k}={v}" for k, v in parse_hosts(text).items())),
}


def read_by_the_client(requests):
    text = "".join(f"{kind} {text}\0" for kind, text in requests)
    return run(BUILD / "tests/bin/read_values", input=text).stdout.splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_values_mean_what_they_mean_to_the_command_line(kind):
    make, read = KINDS[kind]
    pick = random.Random(1).choice
    texts = sorted({make(pick) for _ in range(6000)})
    answers = read_by_the_client((kind, text) for text in texts)
    assert 20 < answers.count("refused") < len(texts) - 20
    for text, theirs in zip(texts, answers, strict=True):
        try:
            ours = read(text)
        except InputError:
            ours = "refused"
        if isinstance(ours, float) and theirs != "refused":
            theirs = pytest.approx(float(theirs), rel=1e-15)
        assert ours == theirs, text


def test_no_proxy_exempts_the_same_hosts():
    names = ["gpu1", "a.example.com", "a.example.com:80", "10.0.0.5", "[2001:db8::5]"]
    cases = [(name, f"other, {entry}") for name in names for entry in BLOCKS + HOSTS[:5]]
    ours = ["direct" if is_exempt(parse_address(x), entries) else "proxied" for x, entries in cases]
    assert dict(zip(cases, ours, strict=True)) == dict(
        zip(cases, read_by_the_client(cases), strict=True)
    )


VALUES = {
    "SIZES": "4MiB",
    "SIZE": "1.5GB",
    "COUNTS": "1k..4k",
    "N": "3",
    "NUMBER": "5%",
    "TIME": "1m30s",
    "TIMES": "1ms,2s",
    "RATE": "20GB/s",
    "PATH": "a, b.bin",
    "KEY=VALUE": "zone=eu=1",
    "--gpu": "0,1",
    "--when-busy": "skip",
    "--direction": "h2d,d2h",
    "--memory": "Write_Combined",
    "--engine": "staged",
    "--call": "waited",
    "--clock": "host",
    "--workload": "heat",
    "--dtype": "int64",
    "--strategy": "lanes,graph",
    "--allocation": "each-call",
    "--framework": "cupy",
}
REQUIRED = {"advise": {"--in": "1MB", "--out": "2MB", "--kernel": "1ms"}}


def as_json(spec):
    return MessageToDict(spec, preserving_proto_field_name=True)


@pytest.mark.parametrize("experiment", sorted(set(_spec.EXPERIMENTS) - {"replay"}))
def test_every_flag_is_an_argument_with_the_same_effect(experiment):
    usage = Client()("run", experiment, "--help").stdout.split("\nOptions of every")[0]
    own = re.findall(r"^  (--[\w-]+)(?: ([A-Z]+))?\s", usage, re.M)
    assert own
    shared = {"--timeout": "TIME", "--label": "KEY=VALUE", "--precision": "NUMBER", "--gpu": ""}
    shared |= {"--min-samples": "N", "--case-time": "TIME", "--when-busy": ""}
    for flag, kind in own + list(shared.items()):
        given = dict(REQUIRED.get(experiment, {}))
        if flag == "--out-size":
            del given["--out"]
        given[flag] = VALUES.get(flag) or VALUES.get(kind, "true")
        words = [f"{name}={value}" for name, value in given.items()]
        theirs = Parse(Client()("run --print-spec", experiment, *words).stdout, _spec.RunSpec())
        arguments = {name[2:].replace("-", "_"): value for name, value in given.items()}
        assert _spec.build_spec(experiment, arguments) == theirs, flag


def test_the_recipes_are_the_command_lines():
    names = re.search("is not one of (.*)", Client()("run nosuch", status=2).stderr)[1]
    assert set(re.split(", | or ", names)) == {*_spec.EXPERIMENTS, *_spec.RECIPES}
    for recipe, experiment in _spec.RECIPES.items():
        assert experiment in json.loads(Client()("run --print-spec", recipe).stdout)


def test_python_values_and_field_names_work_too():
    arguments = {"sizes": [1024, 2e6, "1M..2M"], "directions": ("h2d",), "gpu": range(2)}
    arguments |= {"timeout": timedelta(minutes=1), "case_seconds": 0.5, "labels": {"job": 7}}
    assert as_json(_spec.build_spec("transfer", arguments | {"clock": None})) == {
        "gpus": ["0", "1"],
        "sampling": {"case_seconds": 0.5},
        "timeout_seconds": 60,
        "labels": {"job": "7"},
        "transfer": {
            "sizes": ["1024", "2000000", "1048576", "2097152"],
            "directions": ["DIRECTION_H2D"],
        },
    }
    tuned = _spec.build_spec("overlap", {"tune": True})
    assert as_json(_spec.build_spec(tuned, {"tune": False})) == {"overlap": {}}
    assert _spec.build_spec("advise", {"in_": "1kB"}).advise.input_bytes == 1000


@pytest.mark.parametrize(
    ("what", "arguments", "said"),
    [
        ("tranfser", {}, "'tranfser' is not one of transfer, "),
        ("transfer", {"sizez": 1}, "sizez: the transfer experiment does not take it"),
        ("transfer", {"tune": True}, "tune: the transfer experiment does not take it"),
        ("transfer", {"sizes": "1XB"}, "sizes: '1XB' is not a size"),
        ("transfer", {"sizes": -1}, "sizes: '-1' is negative"),
        ("transfer", {"sizes": True}, "sizes: 'True' is not a size"),
        ("transfer", {"sizes": 1.5}, "sizes: '1.5' is not a whole number"),
        ("transfer", {"sizes": []}, "sizes: it needs a value"),
        ("transfer", {"sizes": range(1, 10**15)}, "sizes: it has more than the limit of 100000"),
        ("transfer", {"sizes": ["1..99999+1"] * 1000}, "sizes: it has more than the limit"),
        ("transfer", {"size": 1, "sizes": 2}, "sizes: it sets the same as size"),
        ("transfer", {"memory": "fast"}, "memory: 'fast' is not one of pageable, "),
        ("transfer", {"timeout": "30"}, "timeout: '30' is not a duration with a unit"),
        ("transfer", {"timeout": float("nan")}, "timeout: 'nan' is not a number"),
        ("transfer", {"label": "zone"}, "label: 'zone' is not KEY=VALUE"),
        ("transfer", {"label": "a=\udcff"}, "label: .* is not valid Unicode"),
        ("check", {"min_h2d": 20}, "min_h2d: '20' is not a rate with a unit"),
        ("batch", {"copies": [1, 2]}, "copies: here it takes one value, not 2"),
        ("overlap", {"jobs": 2**32}, "jobs: 4294967296 is too large"),
    ],
)
def test_a_bad_argument_is_named(what, arguments, said):
    with pytest.raises(InputError, match=said):
        _spec.build_spec(what, arguments)
