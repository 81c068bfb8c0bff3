"""The Python package reaches a daemon in every way that the command line does."""

import os
import re
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import BIN, Client, children, wait_for
from ssh_server import configure, script
from test_python_host import ENDLESS, failure_of, press_ctrl_c, python, read_until

import gpuferry
from gpuferry._settings import read_settings

RELEASED = Path(__file__).parent / "released"
TLS = ["--tls-cert=keys/server.pem", "--tls-key=keys/server.key"]
TOKENS = ["--token-file=keys/token", "--read-only-token-file=keys/read-only-token"]


def name_at(*server, **options):
    with gpuferry.connect(*server, **options) as host:
        return host.devices().rows()[0]["host"]


def write_config(text, encoding="utf-8"):
    path = Path(".config/gpuferry/client.toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_override_variables_which_override_the_config_file(daemon, encoding):
    a, b, c = (daemon("v100", f"--host-name={name}").address for name in "abc")
    write_config(f'format = "json"\r\nserver = "{a}"\r\nconnect_timeout = "1m"\r\n', encoding)
    assert name_at() == "a"
    os.environ["GPUFERRY_SERVER"] = b
    assert (name_at(), name_at(c)) == ("b", "c")
    assert str(read_settings(None, {"local": False, "simulate": ""}).server) == b
    assert read_settings(None, {"simulate": "t4"}).server is None
    write_config("local = true")
    assert name_at() == "b"


def test_the_releases_config_file_opens():
    Client()("credentials secrets")
    settings = read_settings(None, {"config": RELEASED / "0.1.0/client.toml"})
    assert (settings.ssh_command, settings.connect_timeout) == (("ssh", "-4"), 60)
    assert settings.token == Path("secrets/token").read_text().strip()
    assert settings.token not in repr(settings)


def test_every_global_option_is_a_key_of_the_config_file():
    usage = Client()("--help").stdout
    flags = {line.split()[0] for line in usage.splitlines() if re.match(r" {2,10}--", line)}
    assert {"--server", "--details"} <= flags
    for flag in flags - {"--config", "--version"}:
        write_config(f'{flag[2:]} = "1"')
        try:
            read_settings("unix:nosuch", {})
        except gpuferry.InputError as error:
            assert "unknown key" not in str(error)


@pytest.mark.parametrize(
    ("config", "options", "said"),
    [
        ('sever = "x"', {}, "client.toml: unknown key 'sever'"),
        ("server = x", {}, "client.toml: .*line 1"),
        ("tls = [1]", {}, "tls: it takes one string"),
        ('tls-ca = "a"\ntls_ca = "b"', {}, "tls_ca is set twice"),
        ("connect-timeout = 5", {}, "connect-timeout: '5' is not a duration with a unit"),
        ("", {"config": "nosuch"}, "cannot read 'nosuch'"),
        ("", {"tlsca": "x"}, "'tlsca' is not one of local, "),
        ("", {"local": True}, "either a server or local"),
        ("", {"simulate": "t4"}, "simulate is for a private daemon"),
        ("", {"token": "a\nb"}, "one line of plain ASCII"),
        ("", {"token_file": "nosuch"}, "token_file: cannot read"),
        ("", {"tls_ca": ".config/gpuferry/client.toml"}, "tls_ca: .* is not in PEM form"),
        ("", {"tls_cert": "a"}, "go together"),
    ],
)
def test_a_bad_setting_is_named(config, options, said):
    write_config(config)
    with pytest.raises(gpuferry.InputError, match=said):
        gpuferry.connect("unix:nosuch", **options)


def test_tls_and_tokens(daemon):
    Client()("credentials keys --name gpus.test")
    address = daemon("v100", "--host-name=n1", *TLS, *TOKENS).address
    trust = {"tls_ca": Path("keys/ca.pem")}
    assert name_at(address, **trust, token_file="keys/token", tls_name="gpus.test") == "n1"
    assert "pass tls_ca" in failure_of(lambda: name_at(address)).hint
    assert "tls_name" in failure_of(lambda: name_at(address, **trust, tls_name="other.test")).hint
    assert type(failure_of(lambda: name_at(address, **trust, token="x"))) is gpuferry.AccessError
    os.environ["GPUFERRY_TOKEN"] = Path("keys/read-only-token").read_text()
    with gpuferry.connect(address, **trust) as host:
        error = failure_of(host.check)
    assert (type(error), error.reason) == (gpuferry.AccessError, "permission-denied")


def test_a_client_certificate(daemon):
    Client()("credentials keys")
    address = daemon("v100", "--host-name=n1", *TLS, "--tls-client-ca=keys/ca.pem").address
    identity = {"tls_cert": "keys/client.pem", "tls_key": "keys/client.key"}
    assert name_at(address, tls_ca="keys/ca.pem", **identity) == "n1"
    assert type(failure_of(lambda: name_at(address, tls_ca="keys/ca.pem"))) is gpuferry.ConnectError


def test_a_token_never_crosses_the_network_in_the_clear_and_loopback_needs_no_proxy(daemon):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        os.environ["https_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        assert name_at(daemon("v100", "--host-name=n1").address) == "n1"
        assert "unencrypted" in str(failure_of(lambda: name_at("gpus.test", token="secret")))
        error = failure_of(lambda: name_at("gpus.test", connect_timeout="1s"))
        assert "through the proxy in https_proxy" in error.message
        proxy.settimeout(5)
        with proxy.accept()[0] as client:
            assert client.recv(100).startswith(b"CONNECT gpus.test:7461 ")


@pytest.mark.parametrize("path", ["plain.sock", "a b%41?#c.sock"])
def test_a_unix_socket(daemon, home, path):
    daemon("v100", "--host-name=n1", listen=f"unix:{home}/plain.sock")
    Path("plain.sock").rename(path)
    assert name_at(f"unix:{path}") == name_at(f"unix://{home}/{path}") == "n1"
    assert "comma" in str(failure_of(lambda: name_at("unix:a,b")))


@pytest.fixture
def far(home, sshd):
    """The options for the hosts "gpubox*", whose gpuferry has these further settings."""
    sshd("gpubox", "AllowTcpForwarding no")

    def options(settings):
        program = script("it's far", f'printf Welcome\n{settings} exec "{BIN}/gpuferry" "$@"')
        return {"ssh_command": f"ssh -F {home}/ssh_config", "remote_program": str(program)}

    return options


def ssh_processes():
    return [x for x in children(os.getpid()) if Path(f"/proc/{x}/comm").read_text() == "ssh\n"]


@pytest.mark.parametrize("as_on_windows", [False, True])
def test_ssh_reaches_a_running_daemon_and_resumes_when_the_tunnel_breaks(
    far, daemon, monkeypatch, as_on_windows
):
    if as_on_windows:
        monkeypatch.setattr(gpuferry._bridge, "listen", gpuferry._entrance.listen_on_loopback)
    configure("RemoteCommand tmux attach\nRequestTTY force")
    server = daemon("v100,pace=1")
    with (
        gpuferry.connect("ssh://gpubox", **far(f"GPUFERRY_SERVER={server.address}")) as host,
        host.start("transfer", **ENDLESS) as live,
    ):
        events = iter(live)
        read_until(events, "measurement")
        (first,) = ssh_processes()
        os.kill(first, 9)
        while ssh_processes() in ([], [first]):
            next(events)
        live.cancel()
        assert failure_of(live.wait).run.message == host.get().message
    assert not ssh_processes()


def test_as_on_windows_another_local_program_cannot_take_the_tunnel(far, daemon, monkeypatch):
    strangers = []

    @contextmanager
    def listen_and_let_strangers_in_first():
        with gpuferry._entrance.listen_on_loopback() as entrance:
            for request in (b"", b"CONNECT a:1 HTTP/1.0\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\n"):
                strangers.append(socket.create_connection(entrance._address))
                strangers[-1].sendall(request)
            yield entrance

    monkeypatch.setattr(gpuferry._bridge, "listen", listen_and_let_strangers_in_first)
    server = daemon("v100", "--host-name=n1")
    assert name_at("ssh://gpubox", **far(f"GPUFERRY_SERVER={server.address}")) == "n1"
    for stranger in strangers:
        with stranger:
            assert stranger.recv(1) == b""


def test_ctrl_c_cancels_through_the_tunnel(far, daemon):
    server = daemon("v100,pace=1")
    options = far(f"GPUFERRY_SERVER={server.address}") | {"reconnect_for": 0}
    program = f"gpuferry.connect('ssh://gpubox', **{options}).run('transfer', **{ENDLESS})"
    with python(program) as process:
        wait_for(lambda: "measurement_count" in server.client("runs list --format=json").stdout)
        press_ctrl_c(process)
    assert server.ended("last")["state"] == "RUN_STATE_CANCELLED"


def test_ssh_starts_a_private_daemon_and_names_what_stops_it(far, dead_address):
    options = far(f"GPUFERRY_SERVER={dead_address}")
    with gpuferry.connect("ssh://gpubox", simulate="t4", **options) as host:
        assert host.check().verdict == "pass"

    def said(**changes):
        return str(failure_of(lambda: gpuferry.connect("ssh://gpubox", **options | changes)))

    assert "; touch" in said(simulate="t4'; touch 'made") and not Path("made").exists()
    assert "not on the PATH there" in said(remote_program="/absent")
    assert "no program 'absent'" in said(ssh_command="absent")
    assert "limit of 1 MiB" in said(remote_program="yes")
    assert "no answer in time" in said(remote_program=script("mute", "cat"), connect_timeout="1s")
    Path("user.pub").write_text("")
    assert "Permission denied" in said()
    assert not ssh_processes()


@pytest.mark.slow
def test_a_fleet_gets_past_a_server_that_drops_logins(sshd, daemon, home):
    sshd("narrow", "MaxStartups 2")
    server = daemon("v100")
    program = script("far", f'GPUFERRY_SERVER={server.address} exec "{BIN}/gpuferry" "$@"')
    hosts = [f"ssh://narrow{number}" for number in range(8)]
    fleet = gpuferry.fleet(
        hosts, ssh_command=["ssh", "-F", home / "ssh_config"], remote_program=program
    )
    assert dict(fleet.map(lambda host: len(host.devices()))) == dict.fromkeys(hosts, 1)
    assert "MaxStartups" in Path("narrow.log").read_text()
