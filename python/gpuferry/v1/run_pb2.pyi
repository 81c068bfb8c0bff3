# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from gpuferry.v1 import health_pb2 as _health_pb2
from gpuferry.v1 import measurement_pb2 as _measurement_pb2
from gpuferry.v1 import spec_pb2 as _spec_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
RUN_STATE_BUSY: RunState
RUN_STATE_CANCELLED: RunState
RUN_STATE_FAILED: RunState
RUN_STATE_INTERRUPTED: RunState
RUN_STATE_QUEUED: RunState
RUN_STATE_RUNNING: RunState
RUN_STATE_SUCCEEDED: RunState
RUN_STATE_UNSPECIFIED: RunState

class Ended(_message.Message):
    __slots__ = ["error", "state", "unfit_gpus"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    UNFIT_GPUS_FIELD_NUMBER: _ClassVar[int]
    error: RunError
    state: RunState
    unfit_gpus: _containers.RepeatedCompositeFieldContainer[_health_pb2.GpuHealth]
    def __init__(self, state: _Optional[_Union[RunState, str]] = ..., error: _Optional[_Union[RunError, _Mapping]] = ..., unfit_gpus: _Optional[_Iterable[_Union[_health_pb2.GpuHealth, _Mapping]]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ["device", "ended", "finding", "measurement", "plan", "progress", "queued", "run_id", "sequence", "simulated", "started", "time", "waiting"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    FINDING_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    device: _environment_pb2.Device
    ended: Ended
    finding: _measurement_pb2.Finding
    measurement: _measurement_pb2.Measurement
    plan: Plan
    progress: float
    queued: Queued
    run_id: str
    sequence: int
    simulated: bool
    started: Started
    time: _timestamp_pb2.Timestamp
    waiting: Waiting
    def __init__(self, run_id: _Optional[str] = ..., sequence: _Optional[int] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., simulated: bool = ..., progress: _Optional[float] = ..., queued: _Optional[_Union[Queued, _Mapping]] = ..., waiting: _Optional[_Union[Waiting, _Mapping]] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ..., measurement: _Optional[_Union[_measurement_pb2.Measurement, _Mapping]] = ..., device: _Optional[_Union[_environment_pb2.Device, _Mapping]] = ..., finding: _Optional[_Union[_measurement_pb2.Finding, _Mapping]] = ..., ended: _Optional[_Union[Ended, _Mapping]] = ...) -> None: ...

class MissedCall(_message.Message):
    __slots__ = ["error", "time", "unreachable"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    UNREACHABLE_FIELD_NUMBER: _ClassVar[int]
    error: RunError
    time: _timestamp_pb2.Timestamp
    unreachable: bool
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., unreachable: bool = ..., error: _Optional[_Union[RunError, _Mapping]] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ["measurements"]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    measurements: int
    def __init__(self, measurements: _Optional[int] = ...) -> None: ...

class Queued(_message.Message):
    __slots__ = ["scheduled", "spec", "user"]
    SCHEDULED_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    scheduled: bool
    spec: _spec_pb2.RunSpec
    user: str
    def __init__(self, spec: _Optional[_Union[_spec_pb2.RunSpec, _Mapping]] = ..., scheduled: bool = ..., user: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ["baseline", "create_time", "end_time", "environment", "error", "findings", "id", "imported_from", "last_sequence", "measurement_count", "measurements", "missed_call", "plan", "scheduled", "simulated", "spec", "start_time", "state", "target", "unfit_gpus", "user", "verdict", "waiting"]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    IMPORTED_FROM_FIELD_NUMBER: _ClassVar[int]
    LAST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_COUNT_FIELD_NUMBER: _ClassVar[int]
    MISSED_CALL_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    UNFIT_GPUS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    baseline: bool
    create_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    environment: _environment_pb2.Environment
    error: RunError
    findings: _containers.RepeatedCompositeFieldContainer[_measurement_pb2.Finding]
    id: str
    imported_from: str
    last_sequence: int
    measurement_count: int
    measurements: _containers.RepeatedCompositeFieldContainer[_measurement_pb2.Measurement]
    missed_call: MissedCall
    plan: Plan
    scheduled: bool
    simulated: bool
    spec: _spec_pb2.RunSpec
    start_time: _timestamp_pb2.Timestamp
    state: RunState
    target: str
    unfit_gpus: _containers.RepeatedCompositeFieldContainer[_health_pb2.GpuHealth]
    user: str
    verdict: _check_pb2.Verdict
    waiting: Waiting
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[RunState, str]] = ..., simulated: bool = ..., spec: _Optional[_Union[_spec_pb2.RunSpec, _Mapping]] = ..., environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., measurements: _Optional[_Iterable[_Union[_measurement_pb2.Measurement, _Mapping]]] = ..., findings: _Optional[_Iterable[_Union[_measurement_pb2.Finding, _Mapping]]] = ..., error: _Optional[_Union[RunError, _Mapping]] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., waiting: _Optional[_Union[Waiting, _Mapping]] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ..., measurement_count: _Optional[int] = ..., last_sequence: _Optional[int] = ..., scheduled: bool = ..., baseline: bool = ..., imported_from: _Optional[str] = ..., target: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., missed_call: _Optional[_Union[MissedCall, _Mapping]] = ..., user: _Optional[str] = ..., unfit_gpus: _Optional[_Iterable[_Union[_health_pb2.GpuHealth, _Mapping]]] = ...) -> None: ...

class RunError(_message.Message):
    __slots__ = ["code", "fault", "hint", "message", "reason"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    code: str
    fault: _error_pb2.Fault
    hint: str
    message: str
    reason: _error_pb2.ErrorReason
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ..., hint: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ["environment"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    environment: _environment_pb2.Environment
    def __init__(self, environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ...) -> None: ...

class Waiting(_message.Message):
    __slots__ = ["queue_position", "reason"]
    QUEUE_POSITION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    queue_position: int
    reason: str
    def __init__(self, queue_position: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class RunState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
