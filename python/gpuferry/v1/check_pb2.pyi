# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

CAUSE_AER_ERRORS: Cause
CAUSE_COPY_ENGINE_SLOW: Cause
CAUSE_GPU_ERROR: Cause
CAUSE_GPU_MISSING: Cause
CAUSE_HANG: Cause
CAUSE_HOST_MEMORY_BUSY: Cause
CAUSE_LINK_TRAINED_DOWN: Cause
CAUSE_LINK_UNKNOWN: Cause
CAUSE_NARROW_WIRING: Cause
CAUSE_ONE_DIRECTION_SLOW: Cause
CAUSE_OTHER_PROCESS: Cause
CAUSE_PAGEABLE_SLOW: Cause
CAUSE_PATH_HIDDEN: Cause
CAUSE_PCIE_REPLAYS: Cause
CAUSE_SHARED_LINK_BUSY: Cause
CAUSE_SLOWER_THAN_BASELINE: Cause
CAUSE_SLOWER_THAN_SIBLINGS: Cause
CAUSE_THROTTLING: Cause
CAUSE_UNKNOWN: Cause
CAUSE_UNSPECIFIED: Cause
CAUSE_WORKER_CRASH: Cause
CAUSE_WRONG_DATA: Cause
CAUSE_WRONG_NUMA_NODE: Cause
DESCRIPTOR: _descriptor.FileDescriptor
SETTING_ASPM: Setting
SETTING_IOMMU: Setting
SETTING_UNSPECIFIED: Setting
SETTING_WSL: Setting
VERDICT_FAIL: Verdict
VERDICT_PASS: Verdict
VERDICT_UNSPECIFIED: Verdict
VERDICT_WARN: Verdict

class CheckRecord(_message.Message):
    __slots__ = ["bad_since_time", "baseline", "beside_other_work", "d2h_bytes_per_second", "duplex_bytes_per_second", "environment", "h2d_bytes_per_second", "latency_seconds", "likely_cause", "overlap_efficiency", "pageable_d2h_bytes_per_second", "pageable_h2d_bytes_per_second", "run_id", "sibling_d2h_bytes_per_second", "sibling_h2d_bytes_per_second", "simulated", "suspect_setting", "time", "usual", "verdict"]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    BESIDE_OTHER_WORK_FIELD_NUMBER: _ClassVar[int]
    D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    DUPLEX_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    LATENCY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_EFFICIENCY_FIELD_NUMBER: _ClassVar[int]
    PAGEABLE_D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    PAGEABLE_H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SIBLING_D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    SIBLING_H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_SETTING_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    USUAL_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    bad_since_time: _timestamp_pb2.Timestamp
    baseline: bool
    beside_other_work: bool
    d2h_bytes_per_second: float
    duplex_bytes_per_second: float
    environment: _environment_pb2.Environment
    h2d_bytes_per_second: float
    latency_seconds: float
    likely_cause: Cause
    overlap_efficiency: float
    pageable_d2h_bytes_per_second: float
    pageable_h2d_bytes_per_second: float
    run_id: str
    sibling_d2h_bytes_per_second: float
    sibling_h2d_bytes_per_second: float
    simulated: bool
    suspect_setting: Setting
    time: _timestamp_pb2.Timestamp
    usual: UsualLevel
    verdict: Verdict
    def __init__(self, run_id: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., simulated: bool = ..., baseline: bool = ..., environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., h2d_bytes_per_second: _Optional[float] = ..., d2h_bytes_per_second: _Optional[float] = ..., latency_seconds: _Optional[float] = ..., overlap_efficiency: _Optional[float] = ..., likely_cause: _Optional[_Union[Cause, str]] = ..., usual: _Optional[_Union[UsualLevel, _Mapping]] = ..., beside_other_work: bool = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., suspect_setting: _Optional[_Union[Setting, str]] = ..., sibling_h2d_bytes_per_second: _Optional[float] = ..., sibling_d2h_bytes_per_second: _Optional[float] = ..., pageable_h2d_bytes_per_second: _Optional[float] = ..., pageable_d2h_bytes_per_second: _Optional[float] = ..., duplex_bytes_per_second: _Optional[float] = ...) -> None: ...

class UsualLevel(_message.Message):
    __slots__ = ["accepted", "baseline_run_id", "checks", "d2h_bytes_per_second", "drift", "fastest_as_usual", "h2d_bytes_per_second", "host_copy_bytes_per_second", "link", "low", "slower", "slower_since_run_id", "slower_since_time"]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    BASELINE_RUN_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    FASTEST_AS_USUAL_FIELD_NUMBER: _ClassVar[int]
    H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    HOST_COPY_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    SLOWER_FIELD_NUMBER: _ClassVar[int]
    SLOWER_SINCE_RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SLOWER_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    accepted: bool
    baseline_run_id: str
    checks: int
    d2h_bytes_per_second: float
    drift: float
    fastest_as_usual: bool
    h2d_bytes_per_second: float
    host_copy_bytes_per_second: float
    link: _environment_pb2.Link
    low: bool
    slower: bool
    slower_since_run_id: str
    slower_since_time: _timestamp_pb2.Timestamp
    def __init__(self, h2d_bytes_per_second: _Optional[float] = ..., d2h_bytes_per_second: _Optional[float] = ..., checks: _Optional[int] = ..., drift: _Optional[float] = ..., link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., host_copy_bytes_per_second: _Optional[float] = ..., baseline_run_id: _Optional[str] = ..., slower: bool = ..., slower_since_run_id: _Optional[str] = ..., slower_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., accepted: bool = ..., low: bool = ..., fastest_as_usual: bool = ...) -> None: ...

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Setting(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
