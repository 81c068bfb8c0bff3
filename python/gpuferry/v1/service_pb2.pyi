# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from gpuferry.v1 import health_pb2 as _health_pb2
from gpuferry.v1 import run_pb2 as _run_pb2
from gpuferry.v1 import spec_pb2 as _spec_pb2
from gpuferry.v1 import terms_pb2 as _terms_pb2
from gpuferry.v1 import traffic_pb2 as _traffic_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
HISTORY_STATE_DAMAGED: HistoryState
HISTORY_STATE_INCOMPLETE: HistoryState
HISTORY_STATE_OK: HistoryState
HISTORY_STATE_UNSPECIFIED: HistoryState
HISTORY_STATE_UNWRITABLE: HistoryState

class CancelRunRequest(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class CancelRunResponse(_message.Message):
    __slots__ = ["run"]
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _run_pb2.Run
    def __init__(self, run: _Optional[_Union[_run_pb2.Run, _Mapping]] = ...) -> None: ...

class ClearHealthRequest(_message.Message):
    __slots__ = ["gpus"]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    gpus: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, gpus: _Optional[_Iterable[str]] = ...) -> None: ...

class ClearHealthResponse(_message.Message):
    __slots__ = ["cleared", "health"]
    CLEARED_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    cleared: _containers.RepeatedCompositeFieldContainer[_health_pb2.GpuHealth]
    health: _health_pb2.Health
    def __init__(self, health: _Optional[_Union[_health_pb2.Health, _Mapping]] = ..., cleared: _Optional[_Iterable[_Union[_health_pb2.GpuHealth, _Mapping]]] = ...) -> None: ...

class CreateRunRequest(_message.Message):
    __slots__ = ["request_id", "spec", "validate_only"]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    spec: _spec_pb2.RunSpec
    validate_only: bool
    def __init__(self, spec: _Optional[_Union[_spec_pb2.RunSpec, _Mapping]] = ..., request_id: _Optional[str] = ..., validate_only: bool = ...) -> None: ...

class CreateRunResponse(_message.Message):
    __slots__ = ["run"]
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _run_pb2.Run
    def __init__(self, run: _Optional[_Union[_run_pb2.Run, _Mapping]] = ...) -> None: ...

class DeleteRunRequest(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteRunResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ExecuteRunRequest(_message.Message):
    __slots__ = ["cancel_on_disconnect", "request_id", "spec"]
    CANCEL_ON_DISCONNECT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    cancel_on_disconnect: bool
    request_id: str
    spec: _spec_pb2.RunSpec
    def __init__(self, spec: _Optional[_Union[_spec_pb2.RunSpec, _Mapping]] = ..., request_id: _Optional[str] = ..., cancel_on_disconnect: bool = ...) -> None: ...

class ExecuteRunResponse(_message.Message):
    __slots__ = ["event"]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: _run_pb2.Event
    def __init__(self, event: _Optional[_Union[_run_pb2.Event, _Mapping]] = ...) -> None: ...

class GetHealthRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetHealthResponse(_message.Message):
    __slots__ = ["health"]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    health: _health_pb2.Health
    def __init__(self, health: _Optional[_Union[_health_pb2.Health, _Mapping]] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ["id", "page_token"]
    ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    id: str
    page_token: str
    def __init__(self, id: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetRunResponse(_message.Message):
    __slots__ = ["next_page_token", "run"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    run: _run_pb2.Run
    def __init__(self, run: _Optional[_Union[_run_pb2.Run, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetStoredChecksRequest(_message.Message):
    __slots__ = ["id", "max_age_seconds", "now_time"]
    ID_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    NOW_TIME_FIELD_NUMBER: _ClassVar[int]
    id: str
    max_age_seconds: float
    now_time: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., max_age_seconds: _Optional[float] = ..., now_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetStoredChecksResponse(_message.Message):
    __slots__ = ["measured", "run", "stored"]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    measured: _run_pb2.Run
    run: _run_pb2.Run
    stored: _run_pb2.Run
    def __init__(self, stored: _Optional[_Union[_run_pb2.Run, _Mapping]] = ..., measured: _Optional[_Union[_run_pb2.Run, _Mapping]] = ..., run: _Optional[_Union[_run_pb2.Run, _Mapping]] = ...) -> None: ...

class HistoryStatus(_message.Message):
    __slots__ = ["hint", "message", "state"]
    HINT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    hint: str
    message: str
    state: HistoryState
    def __init__(self, state: _Optional[_Union[HistoryState, str]] = ..., message: _Optional[str] = ..., hint: _Optional[str] = ...) -> None: ...

class ListChecksRequest(_message.Message):
    __slots__ = ["page_size", "page_token", "since_time"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    since_time: _timestamp_pb2.Timestamp
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListChecksResponse(_message.Message):
    __slots__ = ["checks", "health", "next_page_token"]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    checks: _containers.RepeatedCompositeFieldContainer[_check_pb2.CheckRecord]
    health: _health_pb2.Health
    next_page_token: str
    def __init__(self, checks: _Optional[_Iterable[_Union[_check_pb2.CheckRecord, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., health: _Optional[_Union[_health_pb2.Health, _Mapping]] = ...) -> None: ...

class ListDevicesRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListDevicesResponse(_message.Message):
    __slots__ = ["environment", "history", "problem", "problem_detail", "simulated"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_DETAIL_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    environment: _environment_pb2.Environment
    history: HistoryStatus
    problem: str
    problem_detail: _error_pb2.ErrorDetail
    simulated: bool
    def __init__(self, environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., simulated: bool = ..., problem: _Optional[str] = ..., problem_detail: _Optional[_Union[_error_pb2.ErrorDetail, _Mapping]] = ..., history: _Optional[_Union[HistoryStatus, _Mapping]] = ...) -> None: ...

class ListRunsRequest(_message.Message):
    __slots__ = ["experiment", "labels", "page_size", "page_token", "recipe", "since_time", "state"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    experiment: _terms_pb2.Experiment
    labels: _containers.ScalarMap[str, str]
    page_size: int
    page_token: str
    recipe: str
    since_time: _timestamp_pb2.Timestamp
    state: _run_pb2.RunState
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., state: _Optional[_Union[_run_pb2.RunState, str]] = ..., experiment: _Optional[_Union[_terms_pb2.Experiment, str]] = ..., recipe: _Optional[str] = ..., since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ListRunsResponse(_message.Message):
    __slots__ = ["next_page_token", "runs"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    runs: _containers.RepeatedCompositeFieldContainer[_run_pb2.Run]
    def __init__(self, runs: _Optional[_Iterable[_Union[_run_pb2.Run, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SetBaselineRequest(_message.Message):
    __slots__ = ["clear", "id"]
    CLEAR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    clear: bool
    id: str
    def __init__(self, id: _Optional[str] = ..., clear: bool = ...) -> None: ...

class SetBaselineResponse(_message.Message):
    __slots__ = ["run"]
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _run_pb2.Run
    def __init__(self, run: _Optional[_Union[_run_pb2.Run, _Mapping]] = ...) -> None: ...

class WatchRunRequest(_message.Message):
    __slots__ = ["after_sequence", "id"]
    AFTER_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    after_sequence: int
    id: str
    def __init__(self, id: _Optional[str] = ..., after_sequence: _Optional[int] = ...) -> None: ...

class WatchRunResponse(_message.Message):
    __slots__ = ["event"]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: _run_pb2.Event
    def __init__(self, event: _Optional[_Union[_run_pb2.Event, _Mapping]] = ...) -> None: ...

class WatchTrafficRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class WatchTrafficResponse(_message.Message):
    __slots__ = ["traffic"]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    traffic: _traffic_pb2.Traffic
    def __init__(self, traffic: _Optional[_Union[_traffic_pb2.Traffic, _Mapping]] = ...) -> None: ...

class HistoryState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
