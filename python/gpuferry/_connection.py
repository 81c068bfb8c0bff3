"""Calls one daemon, and connects again when the connection is lost."""

import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import grpc
from google.protobuf.message import Message

from ._bridge import Bridge
from ._channel import open_channel, proxy_variable
from ._dial import bridge_over_ssh, bridge_to_private_daemon
from ._errors import ConnectError, Error, InputError
from ._local_socket import find_local_socket
from ._rpc_errors import TooOld, error_of
from ._settings import Settings
from ._threads import on_own_thread
from .v1 import run_pb2, service_pb2, service_pb2_grpc, traffic_pb2

_CANCEL_SECONDS = 2
# gRPC takes a much longer timeout for one that has passed.
_LONGEST_TIMEOUT = 1e8


class _Link:
    """A channel, and any bridge behind it. They close with the last reference."""

    def __init__(self, channel: grpc.Channel, bridge: Bridge | None = None) -> None:
        self.stub = service_pb2_grpc.BenchmarkServiceStub(channel)
        self.is_private = bridge is not None and bridge.is_private
        self.close = weakref.finalize(self, self._close, channel, bridge, os.getpid())
        # Our exit ends a bridge by itself, and until then a run may have to be cancelled.
        self.close.atexit = False  # type: ignore[misc]

    @staticmethod
    def _close(channel: grpc.Channel, bridge: Bridge | None, owner: int) -> None:
        if os.getpid() != owner:
            return  # A forked child would shut its parent's socket down.
        channel.close()
        if bridge:
            bridge.close(patience=6 if bridge.is_private else 0.5)


def _events(stream: Iterable[service_pb2.WatchRunResponse]) -> Iterator[run_pb2.Event]:
    for response in stream:
        yield response.event
        if response.event.HasField("ended"):
            return
    raise ConnectError("the stream ended early")


def _readings(stream: Iterable[service_pb2.WatchTrafficResponse]) -> Iterator[traffic_pb2.Traffic]:
    for response in stream:
        yield response.traffic
    raise ConnectError("the stream ended early")


class Connection:
    """Any thread may use it. An interactive one lets ssh ask questions."""

    def __init__(self, settings: Settings, interactive: bool) -> None:
        self.settings = settings
        self.name = "the private daemon" if settings.local else str(settings.address)
        self._interactive = interactive
        self._metadata = [("authorization", f"Bearer {settings.token}")] if settings.token else []
        self._lock = threading.Lock()
        self._link: _Link | None = None
        self._local_socket: str | None = None
        self._calls: set[grpc.Call] = set()
        self._abort_cause: Error | None = None

    @property
    def is_private(self) -> bool:
        return self._link is not None and self._link.is_private

    @property
    def is_this_machines(self) -> bool:
        """Whether the daemon is shared, and here. A loopback port alone may be a tunnel's."""
        return not self._has_bridge and bool(
            self._local_socket or self.settings.address.kind == "unix"
        )

    def open(self) -> None:
        request = service_pb2.ListDevicesRequest()
        try:
            link = self._dial(None)
            deadline = time.monotonic() + self.settings.connect_timeout
            for attempt in itertools.count(1):
                try:
                    self._call_once(link, "ListDevices", request)
                    return
                except ConnectError as error:
                    if time.monotonic() > deadline:
                        raise
                    if error.reason == "daemon-starting":
                        time.sleep(0.05)
                    elif attempt == 1 and not self._has_bridge:
                        # gRPC 1.51 can report a failure to connect that did not happen.
                        link = self._dial(link)
                    else:
                        raise
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectError | TooOld):
                raise self._unreachable(error) from None
            raise

    def call(self, method: str, request: Message) -> Any:
        with closing(self._retry(lambda link: [self._call_once(link, method, request)])) as answers:
            return next(answers)

    def watch(self, run_id: str, after: int) -> Generator[run_pb2.Event, None, None]:
        """Each later event once, up to the run's end."""

        def events(link: _Link) -> Iterator[run_pb2.Event]:
            nonlocal after
            request = service_pb2.WatchRunRequest(id=run_id, after_sequence=after)
            with closing(self._responses(link, link.stub.WatchRun, request, None, _events)) as new:
                for event in new:
                    after = event.sequence
                    yield event

        return self._retry(events, f"the run may go on; follow it with watch({run_id!r})")

    def watch_traffic(self) -> Generator[traffic_pb2.Traffic, None, None]:
        request = service_pb2.WatchTrafficRequest()
        return self._retry(
            lambda link: self._responses(link, link.stub.WatchTraffic, request, None, _readings)
        )

    def try_to_cancel(self, run_id: str) -> None:
        """One quick attempt, even after `abort`."""

        def cancel() -> Iterator[None]:
            with self._lock:
                if self._link and self._link.close.alive:
                    request = service_pb2.CancelRunRequest(id=run_id)
                    stub = self._link.stub
                    stub.CancelRun.future(request, _CANCEL_SECONDS, self._metadata).exception()
            yield

        list(on_own_thread(cancel, interrupt=lambda: None))

    def abort(self, cause: Error) -> None:
        """Makes every call, present or later, raise `cause`."""
        self._abort_cause = self._abort_cause or cause
        for call in self._calls.copy():
            call.cancel()

    def close(self) -> None:
        self.abort(InputError("this connection is closed", "connect again"))
        with self._lock:
            if self._link:
                self._link.close()

    @property
    def _has_bridge(self) -> bool:
        return self.settings.local or self.settings.address.kind == "ssh"

    def _check_wanted(self) -> None:
        if self._abort_cause:
            raise self._abort_cause from None

    def _dial(self, lost: _Link | None) -> _Link:
        with self._lock:
            self._check_wanted()
            if self._link is not None and self._link is not lost:
                return self._link
            if lost:
                lost.close()
            if not self._has_bridge:
                self._link = _Link(self._open_channel())
                return self._link
            bridge, entrance = (
                bridge_to_private_daemon(self.settings, self._check_wanted)
                if self.settings.local
                else bridge_over_ssh(self.settings, self._interactive, self._check_wanted)
            )
            self._link = _Link(entrance.open_channel(), bridge)
            return self._link

    def _open_channel(self) -> grpc.Channel:
        local = find_local_socket(self.settings.address, self.settings.uses_tls)
        # A daemon that is just restarting could answer on its port, and not know us there.
        if self._local_socket and not local:
            raise ConnectError("connection refused")
        self._local_socket = local
        return open_channel(self.settings.address, self.settings, local)

    def _responses(
        self,
        link: _Link,
        start: Callable[..., Any],
        request: Message,
        timeout: float | None,
        read: Callable[[Any], Iterable[Any]],
    ) -> Generator[Any, None, None]:
        """What `read` gets from a call, which is cancelled once that is no longer wanted."""
        call: Any = None
        wanted = True

        def make_call() -> Iterator[Any]:
            nonlocal call
            with self._lock:
                self._check_wanted()
                if not link.close.alive:
                    raise ConnectError("the connection was lost")
                call = start(request, timeout, self._metadata)
            self._calls.add(call)
            try:
                self._check_wanted()
                yield from read(call) if wanted else ()
            except (grpc.RpcError, grpc.FutureCancelledError):
                self._check_wanted()
                raise error_of(call) from None
            finally:
                call.cancel()
                self._calls.discard(call)

        def cancel() -> None:
            nonlocal wanted
            wanted = False
            if call in self._calls:
                call.cancel()

        return on_own_thread(make_call, cancel)

    def _call_once(self, link: _Link, method: str, request: Message) -> Any:
        timeout = min(self.settings.connect_timeout, _LONGEST_TIMEOUT)
        start = getattr(link.stub, method).future
        (response,) = self._responses(link, start, request, timeout, lambda call: [call.result()])
        return response

    def _retry(
        self, attempt: Callable[[_Link], Any], hint: str | None = None
    ) -> Generator[Any, None, None]:
        """What `attempt` yields. It starts again on a new link while the daemon may come back."""
        link, lost, deadline = self._link, False, None
        while True:
            try:
                link = self._dial(link) if lost or link is None else link
                for item in attempt(link):
                    deadline = None
                    yield item
                return
            except TooOld as error:
                raise self._unreachable(error) from None
            except ConnectError as error:
                deadline = deadline or time.monotonic() + self.settings.reconnect_for
                if self.is_private or time.monotonic() >= deadline:
                    raise self._unreachable(error, hint) from None
                lost = True
                time.sleep(1 if self._has_bridge else 0.1)

    def _unreachable(self, cause: Error, hint: str | None = None) -> ConnectError:
        address, name = self.settings.address, self.name
        if isinstance(cause, TooOld):
            usual = "check the address and its port, or upgrade gpuferryd there"
        elif self._has_bridge:
            usual = None
        elif self.settings.server is None:
            usual = "start gpuferryd, name another host, or pass local=True for a private daemon"
        elif self.settings.uses_tls:
            usual = (
                "check that it serves TLS, that tls_ca signed its certificate, that the certificate"
                " names this host (or pass tls_name), and any client certificate"
            )
        else:
            usual = (
                "check that gpuferryd listens there; if it serves TLS, pass tls_ca; or use ssh://"
            )
        if not self._has_bridge and (proxy := proxy_variable(address)):
            name += f" through the proxy in {proxy}"
            usual = f"to connect directly, add {address.host} to no_proxy; otherwise {usual}"
        return ConnectError(
            f"cannot reach {name}: {cause.message}",
            hint or cause.hint or usual,
            cause.reason,
            cause.fault,
        )
