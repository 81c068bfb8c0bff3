# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from gpuferry.v1 import health_pb2 as _health_pb2
from gpuferry.v1 import traffic_pb2 as _traffic_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

BASELINE_OUTCOME_CLEARED: BaselineOutcome
BASELINE_OUTCOME_FAILED: BaselineOutcome
BASELINE_OUTCOME_HELD_BACK: BaselineOutcome
BASELINE_OUTCOME_IMPOSSIBLE: BaselineOutcome
BASELINE_OUTCOME_MARKED: BaselineOutcome
BASELINE_OUTCOME_NONE_TO_CLEAR: BaselineOutcome
BASELINE_OUTCOME_UNREACHABLE: BaselineOutcome
BASELINE_OUTCOME_UNSPECIFIED: BaselineOutcome
DESCRIPTOR: _descriptor.FileDescriptor
DEVICE_STATE_FAILED: DeviceState
DEVICE_STATE_HIDDEN: DeviceState
DEVICE_STATE_LOST: DeviceState
DEVICE_STATE_OK: DeviceState
DEVICE_STATE_UNREACHABLE: DeviceState
DEVICE_STATE_UNSPECIFIED: DeviceState
DEVICE_STATE_UNUSABLE: DeviceState
HISTORY_STANDING_BAD: HistoryStanding
HISTORY_STANDING_FAILED: HistoryStanding
HISTORY_STANDING_GOOD: HistoryStanding
HISTORY_STANDING_INCONCLUSIVE: HistoryStanding
HISTORY_STANDING_OLD: HistoryStanding
HISTORY_STANDING_RECOVERED: HistoryStanding
HISTORY_STANDING_UNCHECKED: HistoryStanding
HISTORY_STANDING_UNREACHABLE: HistoryStanding
HISTORY_STANDING_UNSPECIFIED: HistoryStanding

class FleetBaselineRow(_message.Message):
    __slots__ = ["check_time", "d2h_bytes_per_second", "fault", "gpu", "gpu_name", "gpu_uuid", "h2d_bytes_per_second", "host", "host_name", "likely_cause", "message", "outcome", "reason", "run_id", "simulated", "verdict"]
    CHECK_TIME_FIELD_NUMBER: _ClassVar[int]
    D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GPU_NAME_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    check_time: _timestamp_pb2.Timestamp
    d2h_bytes_per_second: float
    fault: _error_pb2.Fault
    gpu: int
    gpu_name: str
    gpu_uuid: str
    h2d_bytes_per_second: float
    host: str
    host_name: str
    likely_cause: _check_pb2.Cause
    message: str
    outcome: BaselineOutcome
    reason: _error_pb2.ErrorReason
    run_id: str
    simulated: bool
    verdict: _check_pb2.Verdict
    def __init__(self, host: _Optional[str] = ..., host_name: _Optional[str] = ..., simulated: bool = ..., outcome: _Optional[_Union[BaselineOutcome, str]] = ..., run_id: _Optional[str] = ..., check_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., gpu: _Optional[int] = ..., gpu_name: _Optional[str] = ..., gpu_uuid: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., h2d_bytes_per_second: _Optional[float] = ..., d2h_bytes_per_second: _Optional[float] = ..., message: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ...) -> None: ...

class FleetBaselines(_message.Message):
    __slots__ = ["clearing", "rows"]
    CLEARING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    clearing: bool
    rows: _containers.RepeatedCompositeFieldContainer[FleetBaselineRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[FleetBaselineRow, _Mapping]]] = ..., clearing: bool = ...) -> None: ...

class FleetDeviceRow(_message.Message):
    __slots__ = ["device", "driver_version", "fault", "gpu", "gpu_name", "gpu_uuid", "host", "host_name", "labels", "message", "narrowest_link", "oddities", "reason", "simulated", "state"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DRIVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GPU_NAME_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NARROWEST_LINK_FIELD_NUMBER: _ClassVar[int]
    ODDITIES_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    device: _environment_pb2.Device
    driver_version: str
    fault: _error_pb2.Fault
    gpu: int
    gpu_name: str
    gpu_uuid: str
    host: str
    host_name: str
    labels: _containers.ScalarMap[str, str]
    message: str
    narrowest_link: _environment_pb2.Link
    oddities: _containers.RepeatedScalarFieldContainer[str]
    reason: _error_pb2.ErrorReason
    simulated: bool
    state: DeviceState
    def __init__(self, host: _Optional[str] = ..., host_name: _Optional[str] = ..., simulated: bool = ..., state: _Optional[_Union[DeviceState, str]] = ..., gpu: _Optional[int] = ..., gpu_name: _Optional[str] = ..., gpu_uuid: _Optional[str] = ..., driver_version: _Optional[str] = ..., narrowest_link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., oddities: _Optional[_Iterable[str]] = ..., message: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ..., device: _Optional[_Union[_environment_pb2.Device, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class FleetDevices(_message.Message):
    __slots__ = ["kinds", "rows"]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    kinds: _containers.RepeatedCompositeFieldContainer[HostKind]
    rows: _containers.RepeatedCompositeFieldContainer[FleetDeviceRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[FleetDeviceRow, _Mapping]]] = ..., kinds: _Optional[_Iterable[_Union[HostKind, _Mapping]]] = ...) -> None: ...

class FleetHealth(_message.Message):
    __slots__ = ["clearing", "rows"]
    CLEARING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    clearing: bool
    rows: _containers.RepeatedCompositeFieldContainer[FleetHealthRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[FleetHealthRow, _Mapping]]] = ..., clearing: bool = ...) -> None: ...

class FleetHealthRow(_message.Message):
    __slots__ = ["bad_since_time", "cause", "cleared", "fault", "fitness", "gpus", "host", "host_name", "message", "needs_action", "reason", "simulated", "summary"]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CLEARED_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NEEDS_ACTION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    bad_since_time: _timestamp_pb2.Timestamp
    cause: _check_pb2.Cause
    cleared: _containers.RepeatedCompositeFieldContainer[_health_pb2.GpuHealth]
    fault: _error_pb2.Fault
    fitness: _health_pb2.Fitness
    gpus: _containers.RepeatedCompositeFieldContainer[_health_pb2.GpuHealth]
    host: str
    host_name: str
    message: str
    needs_action: bool
    reason: _error_pb2.ErrorReason
    simulated: bool
    summary: str
    def __init__(self, host: _Optional[str] = ..., host_name: _Optional[str] = ..., simulated: bool = ..., fitness: _Optional[_Union[_health_pb2.Fitness, str]] = ..., cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., summary: _Optional[str] = ..., needs_action: bool = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., gpus: _Optional[_Iterable[_Union[_health_pb2.GpuHealth, _Mapping]]] = ..., cleared: _Optional[_Iterable[_Union[_health_pb2.GpuHealth, _Mapping]]] = ..., message: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ...) -> None: ...

class FleetHistory(_message.Message):
    __slots__ = ["max_age_seconds", "rows", "since_seconds"]
    MAX_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SINCE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    max_age_seconds: float
    rows: _containers.RepeatedCompositeFieldContainer[FleetHistoryRow]
    since_seconds: float
    def __init__(self, rows: _Optional[_Iterable[_Union[FleetHistoryRow, _Mapping]]] = ..., since_seconds: _Optional[float] = ..., max_age_seconds: _Optional[float] = ...) -> None: ...

class FleetHistoryRow(_message.Message):
    __slots__ = ["bad_since_time", "changes", "check_time", "checks", "d2h_bytes_per_second", "fault", "fitness", "gpu", "gpu_name", "gpu_uuid", "h2d_bytes_per_second", "host", "host_name", "host_standing", "likely_cause", "maybe_earlier", "message", "reason", "recovery_time", "run_id", "simulated", "slower_since_time", "standing", "suspect_setting", "verdict"]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    CHECK_TIME_FIELD_NUMBER: _ClassVar[int]
    D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GPU_NAME_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    HOST_STANDING_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MAYBE_EARLIER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RECOVERY_TIME_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SLOWER_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_SETTING_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    bad_since_time: _timestamp_pb2.Timestamp
    changes: _containers.RepeatedCompositeFieldContainer[_environment_pb2.Difference]
    check_time: _timestamp_pb2.Timestamp
    checks: int
    d2h_bytes_per_second: float
    fault: _error_pb2.Fault
    fitness: _health_pb2.Fitness
    gpu: int
    gpu_name: str
    gpu_uuid: str
    h2d_bytes_per_second: float
    host: str
    host_name: str
    host_standing: HistoryStanding
    likely_cause: _check_pb2.Cause
    maybe_earlier: bool
    message: str
    reason: _error_pb2.ErrorReason
    recovery_time: _timestamp_pb2.Timestamp
    run_id: str
    simulated: bool
    slower_since_time: _timestamp_pb2.Timestamp
    standing: HistoryStanding
    suspect_setting: _check_pb2.Setting
    verdict: _check_pb2.Verdict
    def __init__(self, host: _Optional[str] = ..., host_name: _Optional[str] = ..., simulated: bool = ..., host_standing: _Optional[_Union[HistoryStanding, str]] = ..., standing: _Optional[_Union[HistoryStanding, str]] = ..., gpu: _Optional[int] = ..., gpu_name: _Optional[str] = ..., gpu_uuid: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., run_id: _Optional[str] = ..., check_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., h2d_bytes_per_second: _Optional[float] = ..., d2h_bytes_per_second: _Optional[float] = ..., checks: _Optional[int] = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., maybe_earlier: bool = ..., slower_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., changes: _Optional[_Iterable[_Union[_environment_pb2.Difference, _Mapping]]] = ..., recovery_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., message: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ..., fitness: _Optional[_Union[_health_pb2.Fitness, str]] = ..., suspect_setting: _Optional[_Union[_check_pb2.Setting, str]] = ...) -> None: ...

class FleetTraffic(_message.Message):
    __slots__ = ["rows"]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[FleetTrafficRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[FleetTrafficRow, _Mapping]]] = ...) -> None: ...

class FleetTrafficRow(_message.Message):
    __slots__ = ["fault", "host", "host_name", "message", "reason", "simulated", "traffic"]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    fault: _error_pb2.Fault
    host: str
    host_name: str
    message: str
    reason: _error_pb2.ErrorReason
    simulated: bool
    traffic: _traffic_pb2.GpuTraffic
    def __init__(self, host: _Optional[str] = ..., host_name: _Optional[str] = ..., simulated: bool = ..., traffic: _Optional[_Union[_traffic_pb2.GpuTraffic, _Mapping]] = ..., message: _Optional[str] = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ...) -> None: ...

class HostKind(_message.Message):
    __slots__ = ["driver_version", "gpu_name", "gpus", "hosts", "narrowest_link"]
    DRIVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GPU_NAME_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    NARROWEST_LINK_FIELD_NUMBER: _ClassVar[int]
    driver_version: str
    gpu_name: str
    gpus: int
    hosts: int
    narrowest_link: _environment_pb2.Link
    def __init__(self, hosts: _Optional[int] = ..., gpu_name: _Optional[str] = ..., gpus: _Optional[int] = ..., driver_version: _Optional[str] = ..., narrowest_link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ...) -> None: ...

class DeviceState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class HistoryStanding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class BaselineOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
