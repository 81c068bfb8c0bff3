"""Turns a failed RPC into an exception."""

import grpc

from ._errors import AccessError, BusyError, ConnectError, Error, InputError
from ._fields import value_of
from .v1 import error_pb2

_Code = grpc.StatusCode
_CLASSES: dict[object, type[Error]] = {
    _Code.INVALID_ARGUMENT: InputError,
    _Code.OUT_OF_RANGE: InputError,
    _Code.NOT_FOUND: InputError,
    _Code.UNAUTHENTICATED: AccessError,
    _Code.PERMISSION_DENIED: AccessError,
    # A daemon that stops cancels its calls.
    _Code.CANCELLED: ConnectError,
    _Code.UNAVAILABLE: ConnectError,
    _Code.DEADLINE_EXCEEDED: ConnectError,
}


class TooOld(Error):
    """The server has no such RPC."""


def _detail_of(call: grpc.Call) -> error_pb2.ErrorDetail:
    for key, value in call.trailing_metadata() or ():
        if key == "gpuferry-error-bin":
            return error_pb2.ErrorDetail.FromString(value)
    # The error is gRPC's own.
    message = call.details() or call.code().name
    if call.code() == _Code.DEADLINE_EXCEEDED:
        message = "no answer in time"
    elif message.lower().startswith("failed to connect"):
        message = message.rpartition(": ")[2].lower()
    return error_pb2.ErrorDetail(message=message)


def error_of(call: grpc.Call) -> Error:
    if call.code() == _Code.UNIMPLEMENTED:
        return TooOld("it is another program, or a gpuferryd that is too old")
    detail = _detail_of(call)
    reason = value_of(detail, "reason") if detail.reason else None
    fault = value_of(detail, "fault")
    if not reason and "message larger" in detail.message:
        return InputError(
            f"the request is larger than this daemon's limit ({detail.message})",
            "give fewer sizes, or start gpuferryd with a larger --max-request-size",
        )
    if reason in ("queue-full", "gpu-busy"):
        kind: type[Error] = BusyError
    else:
        kind = _CLASSES.get(call.code(), InputError if fault == "request" else Error)
    return kind(detail.message, detail.hint or None, reason, fault)
