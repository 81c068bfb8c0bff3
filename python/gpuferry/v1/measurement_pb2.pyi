# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from gpuferry.v1 import terms_pb2 as _terms_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
MEASUREMENT_STATUS_FAILED: MeasurementStatus
MEASUREMENT_STATUS_OK: MeasurementStatus
MEASUREMENT_STATUS_SKIPPED: MeasurementStatus
MEASUREMENT_STATUS_UNSPECIFIED: MeasurementStatus
SEVERITY_FAILURE: Severity
SEVERITY_INFO: Severity
SEVERITY_UNSPECIFIED: Severity
SEVERITY_WARNING: Severity
TUNING_CONFIRMED: Tuning
TUNING_TRIAL: Tuning
TUNING_UNSPECIFIED: Tuning

class Finding(_message.Message):
    __slots__ = ["advice", "bad_since_time", "beside_other_work", "code", "gpu", "likely_cause", "message", "severity", "sketch", "skip_reason", "standard_cause", "standard_verdict", "subject", "suspect_setting", "usual", "values", "verdict"]
    class SubjectEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ValuesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    BESIDE_OTHER_WORK_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    SKETCH_FIELD_NUMBER: _ClassVar[int]
    SKIP_REASON_FIELD_NUMBER: _ClassVar[int]
    STANDARD_CAUSE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_VERDICT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_SETTING_FIELD_NUMBER: _ClassVar[int]
    USUAL_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    advice: str
    bad_since_time: _timestamp_pb2.Timestamp
    beside_other_work: bool
    code: str
    gpu: int
    likely_cause: _check_pb2.Cause
    message: str
    severity: Severity
    sketch: str
    skip_reason: _error_pb2.ErrorReason
    standard_cause: _check_pb2.Cause
    standard_verdict: _check_pb2.Verdict
    subject: _containers.ScalarMap[str, str]
    suspect_setting: _check_pb2.Setting
    usual: _check_pb2.UsualLevel
    values: _containers.ScalarMap[str, float]
    verdict: _check_pb2.Verdict
    def __init__(self, code: _Optional[str] = ..., severity: _Optional[_Union[Severity, str]] = ..., message: _Optional[str] = ..., advice: _Optional[str] = ..., gpu: _Optional[int] = ..., subject: _Optional[_Mapping[str, str]] = ..., values: _Optional[_Mapping[str, float]] = ..., sketch: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., skip_reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., usual: _Optional[_Union[_check_pb2.UsualLevel, _Mapping]] = ..., beside_other_work: bool = ..., standard_verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., standard_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., suspect_setting: _Optional[_Union[_check_pb2.Setting, str]] = ...) -> None: ...

class Measurement(_message.Message):
    __slots__ = ["all_at_once", "allocation", "bytes", "bytes_per_second", "cached_fraction", "call", "chunked", "ci_high_seconds", "ci_low_seconds", "clock", "copies", "direction", "disturbed", "dtype", "duplex", "elements", "engine", "experiment", "fix", "gpu", "gpu_uuid", "ideal_seconds", "iterations", "jobs", "kernel_rounds", "kernel_seconds", "link_bytes", "max_seconds", "median_seconds", "memory", "min_seconds", "numa_node", "outside_loop", "peer_access", "peer_gpu", "phase", "pinned_bytes", "predicted_seconds", "profiled", "reason", "remeasured", "repeats", "samples", "scatter", "settled", "shape", "status", "strategy", "streams", "threads", "timeline", "tuning", "verified", "workload"]
    ALLOCATION_FIELD_NUMBER: _ClassVar[int]
    ALL_AT_ONCE_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    CACHED_FRACTION_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    CHUNKED_FIELD_NUMBER: _ClassVar[int]
    CI_HIGH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CI_LOW_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    DISTURBED_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    DUPLEX_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FIX_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    IDEAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LINK_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    MIN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    NUMA_NODE_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_LOOP_FIELD_NUMBER: _ClassVar[int]
    PEER_ACCESS_FIELD_NUMBER: _ClassVar[int]
    PEER_GPU_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    PINNED_BYTES_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROFILED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REMEASURED_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SCATTER_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STRATEGY_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    TIMELINE_FIELD_NUMBER: _ClassVar[int]
    TUNING_FIELD_NUMBER: _ClassVar[int]
    VERIFIED_FIELD_NUMBER: _ClassVar[int]
    WORKLOAD_FIELD_NUMBER: _ClassVar[int]
    all_at_once: bool
    allocation: _terms_pb2.Allocation
    bytes: int
    bytes_per_second: float
    cached_fraction: float
    call: _terms_pb2.Call
    chunked: bool
    ci_high_seconds: float
    ci_low_seconds: float
    clock: _terms_pb2.Clock
    copies: int
    direction: _terms_pb2.Direction
    disturbed: bool
    dtype: _terms_pb2.Dtype
    duplex: bool
    elements: int
    engine: _terms_pb2.Engine
    experiment: _terms_pb2.Experiment
    fix: _terms_pb2.Fix
    gpu: int
    gpu_uuid: str
    ideal_seconds: float
    iterations: int
    jobs: int
    kernel_rounds: int
    kernel_seconds: float
    link_bytes: int
    max_seconds: float
    median_seconds: float
    memory: _terms_pb2.Memory
    min_seconds: float
    numa_node: int
    outside_loop: bool
    peer_access: bool
    peer_gpu: int
    phase: _terms_pb2.Phase
    pinned_bytes: int
    predicted_seconds: float
    profiled: bool
    reason: str
    remeasured: bool
    repeats: int
    samples: int
    scatter: float
    settled: bool
    shape: str
    status: MeasurementStatus
    strategy: _terms_pb2.Strategy
    streams: int
    threads: int
    timeline: _containers.RepeatedCompositeFieldContainer[PhaseSpan]
    tuning: Tuning
    verified: bool
    workload: _terms_pb2.Workload
    def __init__(self, gpu: _Optional[int] = ..., gpu_uuid: _Optional[str] = ..., experiment: _Optional[_Union[_terms_pb2.Experiment, str]] = ..., direction: _Optional[_Union[_terms_pb2.Direction, str]] = ..., duplex: bool = ..., memory: _Optional[_Union[_terms_pb2.Memory, str]] = ..., engine: _Optional[_Union[_terms_pb2.Engine, str]] = ..., workload: _Optional[_Union[_terms_pb2.Workload, str]] = ..., strategy: _Optional[_Union[_terms_pb2.Strategy, str]] = ..., dtype: _Optional[_Union[_terms_pb2.Dtype, str]] = ..., bytes: _Optional[int] = ..., clock: _Optional[_Union[_terms_pb2.Clock, str]] = ..., call: _Optional[_Union[_terms_pb2.Call, str]] = ..., phase: _Optional[_Union[_terms_pb2.Phase, str]] = ..., elements: _Optional[int] = ..., jobs: _Optional[int] = ..., streams: _Optional[int] = ..., iterations: _Optional[int] = ..., allocation: _Optional[_Union[_terms_pb2.Allocation, str]] = ..., tuning: _Optional[_Union[Tuning, str]] = ..., numa_node: _Optional[int] = ..., peer_gpu: _Optional[int] = ..., peer_access: bool = ..., all_at_once: bool = ..., status: _Optional[_Union[MeasurementStatus, str]] = ..., reason: _Optional[str] = ..., samples: _Optional[int] = ..., median_seconds: _Optional[float] = ..., ci_low_seconds: _Optional[float] = ..., ci_high_seconds: _Optional[float] = ..., bytes_per_second: _Optional[float] = ..., min_seconds: _Optional[float] = ..., max_seconds: _Optional[float] = ..., repeats: _Optional[int] = ..., settled: bool = ..., verified: bool = ..., disturbed: bool = ..., threads: _Optional[int] = ..., ideal_seconds: _Optional[float] = ..., predicted_seconds: _Optional[float] = ..., link_bytes: _Optional[int] = ..., cached_fraction: _Optional[float] = ..., timeline: _Optional[_Iterable[_Union[PhaseSpan, _Mapping]]] = ..., remeasured: bool = ..., scatter: _Optional[float] = ..., fix: _Optional[_Union[_terms_pb2.Fix, str]] = ..., profiled: bool = ..., pinned_bytes: _Optional[int] = ..., shape: _Optional[str] = ..., copies: _Optional[int] = ..., outside_loop: bool = ..., kernel_seconds: _Optional[float] = ..., chunked: bool = ..., kernel_rounds: _Optional[int] = ...) -> None: ...

class PhaseSpan(_message.Message):
    __slots__ = ["end_seconds", "job", "phase", "start_seconds"]
    END_SECONDS_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    START_SECONDS_FIELD_NUMBER: _ClassVar[int]
    end_seconds: float
    job: int
    phase: _terms_pb2.Phase
    start_seconds: float
    def __init__(self, job: _Optional[int] = ..., phase: _Optional[_Union[_terms_pb2.Phase, str]] = ..., start_seconds: _Optional[float] = ..., end_seconds: _Optional[float] = ...) -> None: ...

class MeasurementStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Tuning(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
