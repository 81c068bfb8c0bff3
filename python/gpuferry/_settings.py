"""How to reach a daemon. Arguments override the environment, which overrides the config file."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from ._address import DEFAULT_PORT, Address, parse_address
from ._errors import InputError, concerning
from ._files import read_text
from ._text import StrPath, one_of, quoted
from ._values import Time, parse_seconds, parse_switch

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Options(TypedDict, total=False):
    """The command line's options of the same names, and the token itself."""

    local: bool | None
    simulate: str | None
    data_dir: StrPath | None
    config: StrPath | None
    token: str | None
    token_file: StrPath | None
    tls: bool | None
    tls_ca: StrPath | None
    tls_name: str | None
    tls_cert: StrPath | None
    tls_key: StrPath | None
    insecure: bool | None
    ssh_command: str | Sequence[str] | None
    remote_program: str | None
    connect_timeout: Time | None
    reconnect_for: Time | None


@dataclass(frozen=True)
class Settings:
    server: Address | None = None
    local: bool = False
    simulate: str = ""
    data_dir: str = ""
    token: str = field(default="", repr=False)
    token_file: str = ""
    tls: bool = False
    tls_ca: str = ""
    tls_name: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    insecure: bool = False
    ssh_command: tuple[str, ...] = ("ssh",)
    remote_program: str = "gpuferry"
    connect_timeout: float = 10
    reconnect_for: float = 60

    @property
    def address(self) -> Address:
        return self.server or Address("tcp", "127.0.0.1", DEFAULT_PORT)

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca or self.tls_cert)


def _words(value: Any) -> tuple[str, ...]:
    words = tuple(map(str, value) if isinstance(value, list | tuple) else str(value).split())
    if not words:
        raise InputError("it needs a program")
    return words


_TEXTS = "simulate data_dir token_file tls_ca tls_name tls_cert tls_key remote_program"
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "server": parse_address,
    "ssh_command": _words,
    **dict.fromkeys(_TEXTS.split(), str),
    **dict.fromkeys(["local", "tls", "insecure"], parse_switch),
    **dict.fromkeys(["connect_timeout", "reconnect_for"], parse_seconds),
}
_KEYS_OF_THE_COMMAND_LINE_ALONE = ("format", "plot", "details", "strict", "result_dir")

# Each setting's value, and its name for an error.
_Source = dict[str, tuple[Any, str]]


def _config_file(named: StrPath | None) -> _Source:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    path = named or Path(folder, "gpuferry", "client.toml")
    if not named and not os.path.exists(path):
        return {}
    text = read_text(path, most_mebibytes=1)
    source: _Source = {}
    with concerning(path):
        try:
            table = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = 'the file is TOML, with lines such as server = "gpu1"'
            raise InputError(str(error), hint) from None
        for key, value in table.items():
            name = key.replace("-", "_")
            if name in _KEYS_OF_THE_COMMAND_LINE_ALONE:
                continue
            if name not in _PARSERS:
                raise InputError(f"unknown key {quoted(key)}", "the keys are gpuferry's options")
            if name in source:
                raise InputError(f"{key} is set twice")
            if not isinstance(value, str | int | float):
                raise InputError(f"{key}: it takes one string, number or boolean")
            source[name] = (str(value), f"{path}: {key}")
    return source


def _sources(arguments: Mapping[str, Any]) -> Iterator[_Source]:
    yield {name: (arguments[name], name) for name in _PARSERS if name in arguments}
    variables = {name: f"GPUFERRY_{name.upper()}" for name in _PARSERS}
    yield {name: (os.environ[v], v) for name, v in variables.items() if os.environ.get(v)}
    yield _config_file(arguments.get("config") or os.environ.get("GPUFERRY_CONFIG"))


def _token(given: str | None, path: str) -> str:
    if given is None:
        with concerning("token_file"):
            given = read_text(path, most_mebibytes=1) if path else os.environ.get("GPUFERRY_TOKEN")
    token = (given or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("the token must be one line of plain ASCII")
    return token


def read_settings(server: str | None, options: Mapping[str, Any]) -> Settings:
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"the option {quoted(name)} is not {one_of(Options.__annotations__)}")
    arguments = {k: v for k, v in {"server": server, **options}.items() if v is not None}
    # As from connect(local=args.local): it chooses no daemon, so a variable or the file still can.
    arguments = {k: v for k, v in arguments.items() if v or k not in ("local", "simulate")}
    values: dict[str, Any] = {}
    for source in _sources(arguments):
        # Once a daemon has been chosen in any way, a weaker source cannot choose another.
        chosen = {"server", "local"} if values.keys() & {"server", "local", "simulate"} else set()
        for name in source.keys() - values.keys() - chosen:
            value, origin = source[name]
            with concerning(origin):
                values[name] = _PARSERS[name](value)

    address = values.get("server")
    if address and values.get("local"):
        raise InputError("give either a server or local, not both")
    if values.get("local") or (values.get("simulate") and not address):
        return Settings(**values | {"local": True})
    return Settings(**values, token=_token(arguments.get("token"), values.get("token_file", "")))
