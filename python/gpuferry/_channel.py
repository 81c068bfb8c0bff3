"""Opens a gRPC channel to an address: TLS, proxies and keep-alive."""

import ipaddress
import os
import re
import urllib.parse
from contextlib import suppress

import grpc

from ._address import Address, parse_address
from ._errors import InputError, concerning
from ._files import read_text
from ._settings import Settings
from ._text import quoted

KEEP_OPEN: dict[str, int | str] = {
    # Pings keep a long, silent wait alive through NAT, and show when the daemon has gone.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 15_000,
    "grpc.http2.max_pings_without_data": 0,
    # A bridge takes one connection, so an idle notebook has to keep it.
    "grpc.client_idle_timeout_ms": 2**31 - 1,
    # A new channel is a new attempt, with no back-off inherited from the last.
    "grpc.use_local_subchannel_pool": 1,
}


def _first_set(*names: str) -> str | None:
    return next((name for name in names if name in os.environ), None)


def is_exempt(address: Address, no_proxy: str) -> bool:
    host = address.host.lower()
    for entry in re.findall(r"[^,\s]+", no_proxy.lower()):
        if entry == "*" or host.endswith(entry):
            return True
        with suppress(ValueError):
            if "/" in entry:
                block = ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
                matches = address.ip is not None and address.ip in block
            else:
                named = parse_address(re.sub(r"^\*\.", ".", entry))
                same_host = named.ip == address.ip if address.ip else host.endswith(named.host)
                has_port = entry.endswith(f":{named.port}")
                matches = same_host and (named.port == address.port or not has_port)
            if matches:
                return True
    return False


def proxy_variable(address: Address) -> str | None:
    """The one whose proxy gRPC will use for this address."""
    variable = _first_set("grpc_proxy", "https_proxy", "http_proxy")
    if not variable or address.kind != "tcp" or address.is_local:
        return None
    exceptions = _first_set("no_grpc_proxy", "no_proxy", "NO_PROXY")
    if exceptions and is_exempt(address, os.environ[exceptions]):
        return None
    url = re.match("http://[^/?#]+(.*)", os.environ[variable], re.DOTALL)
    # gRPC would look up part of the password as a host name, and quote it in its error.
    if url and "@" in url[1]:
        hint = "percent-encode any /, ? or # in its password"
        raise InputError(f"the proxy's URL in {variable} is not valid", hint)
    return variable if url else None


def _pem(option: str, path: str) -> bytes | None:
    if not path:
        return None
    with concerning(option):
        text = read_text(path, most_mebibytes=16)
        if "-----BEGIN" not in text:
            raise InputError(f"{quoted(path)} is not in PEM form")
    return text.encode()


def credentials_for(settings: Settings) -> grpc.ChannelCredentials | None:
    if not settings.uses_tls:
        return None
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise InputError("tls_cert and tls_key go together")
    return grpc.ssl_channel_credentials(
        _pem("tls_ca", settings.tls_ca),
        _pem("tls_key", settings.tls_key),
        _pem("tls_cert", settings.tls_cert),
    )


def check_settings_fit(address: Address, settings: Settings) -> None:
    if settings.simulate:
        raise InputError(
            f"simulate is for a private daemon, and {address} is another",
            "start that one with gpuferryd --simulate",
        )
    if settings.token and not (address.is_local or settings.uses_tls or settings.insecure):
        raise InputError(
            "the token would cross the network unencrypted",
            "pass tls_ca, or use ssh://; insecure=True sends it anyway",
        )
    if address.kind == "unix" and "," in address.host:
        raise InputError("grpcio cannot open a socket whose path has a comma", "link to it")


def open_channel(address: Address, settings: Settings, local: str | None = None) -> grpc.Channel:
    """`local` is the name of an abstract socket that stands for the address."""
    check_settings_fit(address, settings)
    # The system's resolver knows mDNS and VPNs, which gRPC's own may not.
    os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
    options = KEEP_OPEN | {"grpc.enable_http_proxy": int(proxy_variable(address) is not None)}
    is_unix = address.kind == "unix"
    target = "unix:" + urllib.parse.quote(address.host) if is_unix else f"dns:///{address}"
    if local:
        target = f"unix-abstract:{local}"
    credentials = credentials_for(settings)
    if credentials and (settings.tls_name or local):
        options["grpc.ssl_target_name_override"] = settings.tls_name or str(address)
    elif is_unix or local:
        options["grpc.default_authority"] = "localhost"
    if credentials:
        return grpc.secure_channel(target, credentials, list(options.items()))
    return grpc.insecure_channel(target, list(options.items()))
