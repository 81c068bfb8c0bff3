# mypy: ignore-errors
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ERROR_REASON_CANCELLED: ErrorReason
ERROR_REASON_CUDA_UNUSABLE: ErrorReason
ERROR_REASON_DAEMON_STARTING: ErrorReason
ERROR_REASON_DAEMON_STOPPED: ErrorReason
ERROR_REASON_FILE_UNUSABLE: ErrorReason
ERROR_REASON_GPU_BUSY: ErrorReason
ERROR_REASON_GPU_ERROR: ErrorReason
ERROR_REASON_GPU_HIDDEN: ErrorReason
ERROR_REASON_GPU_LOST: ErrorReason
ERROR_REASON_GPU_UNAVAILABLE: ErrorReason
ERROR_REASON_HISTORY_DAMAGED: ErrorReason
ERROR_REASON_HISTORY_UNUSABLE: ErrorReason
ERROR_REASON_INTERNAL: ErrorReason
ERROR_REASON_INVALID_REQUEST: ErrorReason
ERROR_REASON_OUT_OF_RESOURCES: ErrorReason
ERROR_REASON_PERMISSION_DENIED: ErrorReason
ERROR_REASON_QUEUE_FULL: ErrorReason
ERROR_REASON_RUN_NOT_FOUND: ErrorReason
ERROR_REASON_TIMEOUT: ErrorReason
ERROR_REASON_UNAUTHENTICATED: ErrorReason
ERROR_REASON_UNSPECIFIED: ErrorReason
ERROR_REASON_UNSUPPORTED: ErrorReason
ERROR_REASON_WORKER_CRASHED: ErrorReason
ERROR_REASON_WORKER_HUNG: ErrorReason
ERROR_REASON_WORKER_STUCK: ErrorReason
ERROR_REASON_WRONG_DATA: ErrorReason
ERROR_REASON_WRONG_PEER_DATA: ErrorReason
FAULT_GPU: Fault
FAULT_GPUFERRY: Fault
FAULT_REQUEST: Fault
FAULT_UNSPECIFIED: Fault

class ErrorDetail(_message.Message):
    __slots__ = ["fault", "hint", "message", "reason"]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    fault: Fault
    hint: str
    message: str
    reason: ErrorReason
    def __init__(self, reason: _Optional[_Union[ErrorReason, str]] = ..., fault: _Optional[_Union[Fault, str]] = ..., message: _Optional[str] = ..., hint: _Optional[str] = ...) -> None: ...

class Fault(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ErrorReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
