# mypy: ignore-errors
from gpuferry.v1 import terms_pb2 as _terms_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OPERATION_KIND_KERNEL: OperationKind
OPERATION_KIND_RECEIVE: OperationKind
OPERATION_KIND_SEND: OperationKind
OPERATION_KIND_UNSPECIFIED: OperationKind
OPERATION_KIND_WAIT: OperationKind

class Operation(_message.Message):
    __slots__ = ["accelerated", "after", "bytes", "fresh", "gpu_seconds", "host_seconds", "kind", "memory", "pageable_seconds", "profiler_seconds", "refill_seconds", "staged_by_framework", "staging_bytes", "staging_seconds", "stream"]
    ACCELERATED_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HOST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    PAGEABLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROFILER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REFILL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STAGED_BY_FRAMEWORK_FIELD_NUMBER: _ClassVar[int]
    STAGING_BYTES_FIELD_NUMBER: _ClassVar[int]
    STAGING_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    accelerated: bool
    after: int
    bytes: int
    fresh: bool
    gpu_seconds: float
    host_seconds: float
    kind: OperationKind
    memory: _terms_pb2.Memory
    pageable_seconds: float
    profiler_seconds: float
    refill_seconds: float
    staged_by_framework: bool
    staging_bytes: int
    staging_seconds: float
    stream: int
    def __init__(self, kind: _Optional[_Union[OperationKind, str]] = ..., host_seconds: _Optional[float] = ..., profiler_seconds: _Optional[float] = ..., pageable_seconds: _Optional[float] = ..., gpu_seconds: _Optional[float] = ..., bytes: _Optional[int] = ..., memory: _Optional[_Union[_terms_pb2.Memory, str]] = ..., fresh: bool = ..., staged_by_framework: bool = ..., stream: _Optional[int] = ..., after: _Optional[int] = ..., staging_seconds: _Optional[float] = ..., staging_bytes: _Optional[int] = ..., accelerated: bool = ..., refill_seconds: _Optional[float] = ...) -> None: ...

class Profile(_message.Message):
    __slots__ = ["loop", "operations", "partial", "rest_seconds", "staging_is_guessed", "step_seconds", "steps", "threaded"]
    LOOP_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    REST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STAGING_IS_GUESSED_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_SECONDS_FIELD_NUMBER: _ClassVar[int]
    THREADED_FIELD_NUMBER: _ClassVar[int]
    loop: bool
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    partial: bool
    rest_seconds: float
    staging_is_guessed: bool
    step_seconds: float
    steps: float
    threaded: bool
    def __init__(self, operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ..., step_seconds: _Optional[float] = ..., loop: bool = ..., partial: bool = ..., rest_seconds: _Optional[float] = ..., steps: _Optional[float] = ..., threaded: bool = ..., staging_is_guessed: bool = ...) -> None: ...

class OperationKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
