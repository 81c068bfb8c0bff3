# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from gpuferry.v1 import health_pb2 as _health_pb2
from gpuferry.v1 import measurement_pb2 as _measurement_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CHANGE_KIND_CAME: ChangeKind
CHANGE_KIND_GROUP: ChangeKind
CHANGE_KIND_NODE: ChangeKind
CHANGE_KIND_NOT_COMPARED: ChangeKind
CHANGE_KIND_REPAIRED: ChangeKind
CHANGE_KIND_UNSPECIFIED: ChangeKind
CHANGE_KIND_WENT: ChangeKind
DESCRIPTOR: _descriptor.FileDescriptor
HOST_STATUS_BUSY: HostStatus
HOST_STATUS_FAILED: HostStatus
HOST_STATUS_MEASURED: HostStatus
HOST_STATUS_STORED: HostStatus
HOST_STATUS_UNREACHABLE: HostStatus
HOST_STATUS_UNSPECIFIED: HostStatus
MEASURE_GPU_RATE: Measure
MEASURE_INSTANCE_RATE: Measure
MEASURE_TIME: Measure
MEASURE_UNSPECIFIED: Measure
NODE_STATE_FINE: NodeState
NODE_STATE_NEEDS_ACTION: NodeState
NODE_STATE_SLOWER_THAN_PEERS: NodeState
NODE_STATE_UNKNOWN: NodeState
NODE_STATE_UNSPECIFIED: NodeState
OUTCOME_DISTURBED: Outcome
OUTCOME_FASTER: Outcome
OUTCOME_INCONCLUSIVE: Outcome
OUTCOME_SAME: Outcome
OUTCOME_SLOWER: Outcome
OUTCOME_UNSPECIFIED: Outcome

class CaseChange(_message.Message):
    __slots__ = ["after_seconds", "before_seconds", "bytes", "change", "change_high", "change_low", "gpu", "name", "outcome"]
    AFTER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BEFORE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    CHANGE_HIGH_FIELD_NUMBER: _ClassVar[int]
    CHANGE_LOW_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    after_seconds: float
    before_seconds: float
    bytes: int
    change: float
    change_high: float
    change_low: float
    gpu: int
    name: str
    outcome: Outcome
    def __init__(self, gpu: _Optional[int] = ..., name: _Optional[str] = ..., before_seconds: _Optional[float] = ..., after_seconds: _Optional[float] = ..., change: _Optional[float] = ..., change_low: _Optional[float] = ..., change_high: _Optional[float] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., bytes: _Optional[int] = ...) -> None: ...

class ChangeRow(_message.Message):
    __slots__ = ["after_seconds", "before_seconds", "bytes", "change", "change_high", "change_low", "changed", "far_hosts", "gpu_uuid", "gpus", "host", "host_name", "hosts", "kind", "likely_cause", "message", "model", "name", "node", "outcome", "regression", "shared", "verdict"]
    AFTER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BEFORE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    CHANGE_HIGH_FIELD_NUMBER: _ClassVar[int]
    CHANGE_LOW_FIELD_NUMBER: _ClassVar[int]
    FAR_HOSTS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    after_seconds: float
    before_seconds: float
    bytes: int
    change: float
    change_high: float
    change_low: float
    changed: str
    far_hosts: int
    gpu_uuid: str
    gpus: str
    host: str
    host_name: str
    hosts: int
    kind: ChangeKind
    likely_cause: _check_pb2.Cause
    message: str
    model: str
    name: str
    node: str
    outcome: Outcome
    regression: bool
    shared: bool
    verdict: _check_pb2.Verdict
    def __init__(self, kind: _Optional[_Union[ChangeKind, str]] = ..., model: _Optional[str] = ..., changed: _Optional[str] = ..., host: _Optional[str] = ..., node: _Optional[str] = ..., host_name: _Optional[str] = ..., gpus: _Optional[str] = ..., gpu_uuid: _Optional[str] = ..., hosts: _Optional[int] = ..., name: _Optional[str] = ..., bytes: _Optional[int] = ..., before_seconds: _Optional[float] = ..., after_seconds: _Optional[float] = ..., change: _Optional[float] = ..., change_low: _Optional[float] = ..., change_high: _Optional[float] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., regression: bool = ..., shared: bool = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., message: _Optional[str] = ..., far_hosts: _Optional[int] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ["after", "after_split", "before", "before_split", "cases", "differences", "doubts", "hosts_to_settle", "lasting_failure_findings", "lasting_failures", "new_failure_findings", "new_failures", "new_warning_findings", "new_warnings", "regression", "simulated", "threshold", "unmatched_cases"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    AFTER_SPLIT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    BEFORE_SPLIT_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    HOSTS_TO_SETTLE_FIELD_NUMBER: _ClassVar[int]
    LASTING_FAILURES_FIELD_NUMBER: _ClassVar[int]
    LASTING_FAILURE_FINDINGS_FIELD_NUMBER: _ClassVar[int]
    NEW_FAILURES_FIELD_NUMBER: _ClassVar[int]
    NEW_FAILURE_FINDINGS_FIELD_NUMBER: _ClassVar[int]
    NEW_WARNINGS_FIELD_NUMBER: _ClassVar[int]
    NEW_WARNING_FINDINGS_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    UNMATCHED_CASES_FIELD_NUMBER: _ClassVar[int]
    after: str
    after_split: TimeSplit
    before: str
    before_split: TimeSplit
    cases: _containers.RepeatedCompositeFieldContainer[CaseChange]
    differences: _containers.RepeatedCompositeFieldContainer[_environment_pb2.Difference]
    doubts: _containers.RepeatedScalarFieldContainer[str]
    hosts_to_settle: int
    lasting_failure_findings: _containers.RepeatedCompositeFieldContainer[_measurement_pb2.Finding]
    lasting_failures: _containers.RepeatedScalarFieldContainer[str]
    new_failure_findings: _containers.RepeatedCompositeFieldContainer[_measurement_pb2.Finding]
    new_failures: _containers.RepeatedScalarFieldContainer[str]
    new_warning_findings: _containers.RepeatedCompositeFieldContainer[_measurement_pb2.Finding]
    new_warnings: _containers.RepeatedScalarFieldContainer[str]
    regression: bool
    simulated: bool
    threshold: float
    unmatched_cases: int
    def __init__(self, before: _Optional[str] = ..., after: _Optional[str] = ..., simulated: bool = ..., regression: bool = ..., cases: _Optional[_Iterable[_Union[CaseChange, _Mapping]]] = ..., differences: _Optional[_Iterable[_Union[_environment_pb2.Difference, _Mapping]]] = ..., unmatched_cases: _Optional[int] = ..., new_failures: _Optional[_Iterable[str]] = ..., doubts: _Optional[_Iterable[str]] = ..., lasting_failures: _Optional[_Iterable[str]] = ..., new_warnings: _Optional[_Iterable[str]] = ..., threshold: _Optional[float] = ..., hosts_to_settle: _Optional[int] = ..., new_failure_findings: _Optional[_Iterable[_Union[_measurement_pb2.Finding, _Mapping]]] = ..., lasting_failure_findings: _Optional[_Iterable[_Union[_measurement_pb2.Finding, _Mapping]]] = ..., new_warning_findings: _Optional[_Iterable[_Union[_measurement_pb2.Finding, _Mapping]]] = ..., before_split: _Optional[_Union[TimeSplit, _Mapping]] = ..., after_split: _Optional[_Union[TimeSplit, _Mapping]] = ...) -> None: ...

class FleetChange(_message.Message):
    __slots__ = ["after", "before", "came", "doubts", "gpus", "groups", "headline_case", "hosts", "hosts_to_settle", "nodes", "not_compared", "regression", "repaired", "simulated", "threshold", "went"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    CAME_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    HEADLINE_CASE_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    HOSTS_TO_SETTLE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    NOT_COMPARED_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_FIELD_NUMBER: _ClassVar[int]
    REPAIRED_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    WENT_FIELD_NUMBER: _ClassVar[int]
    after: str
    before: str
    came: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    doubts: _containers.RepeatedScalarFieldContainer[str]
    gpus: int
    groups: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    headline_case: str
    hosts: int
    hosts_to_settle: int
    nodes: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    not_compared: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    regression: bool
    repaired: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    simulated: bool
    threshold: float
    went: _containers.RepeatedCompositeFieldContainer[ChangeRow]
    def __init__(self, before: _Optional[str] = ..., after: _Optional[str] = ..., simulated: bool = ..., regression: bool = ..., threshold: _Optional[float] = ..., hosts: _Optional[int] = ..., gpus: _Optional[int] = ..., headline_case: _Optional[str] = ..., groups: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., came: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., went: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., not_compared: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., doubts: _Optional[_Iterable[str]] = ..., repaired: _Optional[_Iterable[_Union[ChangeRow, _Mapping]]] = ..., hosts_to_settle: _Optional[int] = ...) -> None: ...

class FleetNode(_message.Message):
    __slots__ = ["action", "age_seconds", "bad_seconds", "bad_since_time", "cause", "fault", "fitness", "gpus", "group", "host", "host_name", "likely_cause", "message", "name", "other_causes", "outlier", "relative_speed", "state", "status", "verdict"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BAD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OTHER_CAUSES_FIELD_NUMBER: _ClassVar[int]
    OUTLIER_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    action: str
    age_seconds: float
    bad_seconds: float
    bad_since_time: _timestamp_pb2.Timestamp
    cause: str
    fault: _error_pb2.Fault
    fitness: _health_pb2.Fitness
    gpus: _containers.RepeatedScalarFieldContainer[int]
    group: str
    host: str
    host_name: str
    likely_cause: _check_pb2.Cause
    message: str
    name: str
    other_causes: _containers.RepeatedScalarFieldContainer[str]
    outlier: bool
    relative_speed: float
    state: NodeState
    status: HostStatus
    verdict: _check_pb2.Verdict
    def __init__(self, host: _Optional[str] = ..., name: _Optional[str] = ..., host_name: _Optional[str] = ..., state: _Optional[_Union[NodeState, str]] = ..., gpus: _Optional[_Iterable[int]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., cause: _Optional[str] = ..., action: _Optional[str] = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., other_causes: _Optional[_Iterable[str]] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., outlier: bool = ..., relative_speed: _Optional[float] = ..., age_seconds: _Optional[float] = ..., group: _Optional[str] = ..., message: _Optional[str] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ..., bad_seconds: _Optional[float] = ..., status: _Optional[_Union[HostStatus, str]] = ..., fitness: _Optional[_Union[_health_pb2.Fitness, str]] = ...) -> None: ...

class FleetReport(_message.Message):
    __slots__ = ["cases", "headline_case", "nodes", "rankings", "reference", "repeated_runs", "rows", "simulated", "slow_groups", "threshold"]
    CASES_FIELD_NUMBER: _ClassVar[int]
    HEADLINE_CASE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    RANKINGS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REPEATED_RUNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SLOW_GROUPS_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    cases: _containers.RepeatedCompositeFieldContainer[GroupCase]
    headline_case: str
    nodes: _containers.RepeatedCompositeFieldContainer[FleetNode]
    rankings: _containers.RepeatedCompositeFieldContainer[Ranking]
    reference: str
    repeated_runs: int
    rows: _containers.RepeatedCompositeFieldContainer[FleetRow]
    simulated: bool
    slow_groups: _containers.RepeatedCompositeFieldContainer[SlowGroup]
    threshold: float
    def __init__(self, simulated: bool = ..., rows: _Optional[_Iterable[_Union[FleetRow, _Mapping]]] = ..., cases: _Optional[_Iterable[_Union[GroupCase, _Mapping]]] = ..., headline_case: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[FleetNode, _Mapping]]] = ..., reference: _Optional[str] = ..., rankings: _Optional[_Iterable[_Union[Ranking, _Mapping]]] = ..., slow_groups: _Optional[_Iterable[_Union[SlowGroup, _Mapping]]] = ..., threshold: _Optional[float] = ..., repeated_runs: _Optional[int] = ...) -> None: ...

class FleetRow(_message.Message):
    __slots__ = ["action", "age_seconds", "bad_since", "bytes_per_second", "cause", "fault", "fitness", "gpu", "group", "host", "host_name", "likely_cause", "message", "model", "node", "node_state", "outlier", "rank", "reason", "relative_speed", "run_id", "simulated", "state", "status", "verdict", "worst_case"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BAD_SINCE_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_NAME_FIELD_NUMBER: _ClassVar[int]
    LIKELY_CAUSE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    NODE_STATE_FIELD_NUMBER: _ClassVar[int]
    OUTLIER_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WORST_CASE_FIELD_NUMBER: _ClassVar[int]
    action: str
    age_seconds: float
    bad_since: str
    bytes_per_second: float
    cause: str
    fault: _error_pb2.Fault
    fitness: _health_pb2.Fitness
    gpu: int
    group: str
    host: str
    host_name: str
    likely_cause: _check_pb2.Cause
    message: str
    model: str
    node: str
    node_state: NodeState
    outlier: bool
    rank: int
    reason: _error_pb2.ErrorReason
    relative_speed: float
    run_id: str
    simulated: bool
    state: NodeState
    status: HostStatus
    verdict: _check_pb2.Verdict
    worst_case: str
    def __init__(self, host: _Optional[str] = ..., status: _Optional[_Union[HostStatus, str]] = ..., gpu: _Optional[int] = ..., group: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., outlier: bool = ..., rank: _Optional[int] = ..., bytes_per_second: _Optional[float] = ..., relative_speed: _Optional[float] = ..., worst_case: _Optional[str] = ..., run_id: _Optional[str] = ..., age_seconds: _Optional[float] = ..., message: _Optional[str] = ..., simulated: bool = ..., reason: _Optional[_Union[_error_pb2.ErrorReason, str]] = ..., fault: _Optional[_Union[_error_pb2.Fault, str]] = ..., likely_cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., node: _Optional[str] = ..., host_name: _Optional[str] = ..., node_state: _Optional[_Union[NodeState, str]] = ..., state: _Optional[_Union[NodeState, str]] = ..., cause: _Optional[str] = ..., action: _Optional[str] = ..., bad_since: _Optional[str] = ..., model: _Optional[str] = ..., fitness: _Optional[_Union[_health_pb2.Fitness, str]] = ...) -> None: ...

class GroupCase(_message.Message):
    __slots__ = ["bytes", "bytes_per_second", "gpus", "group", "median_seconds", "model", "name", "outcome", "relative_speed", "relative_speed_high", "relative_speed_low", "spread", "sweep"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_HIGH_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_LOW_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    SWEEP_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    bytes_per_second: float
    gpus: int
    group: str
    median_seconds: float
    model: str
    name: str
    outcome: Outcome
    relative_speed: float
    relative_speed_high: float
    relative_speed_low: float
    spread: float
    sweep: str
    def __init__(self, group: _Optional[str] = ..., name: _Optional[str] = ..., gpus: _Optional[int] = ..., median_seconds: _Optional[float] = ..., bytes_per_second: _Optional[float] = ..., spread: _Optional[float] = ..., relative_speed: _Optional[float] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., model: _Optional[str] = ..., bytes: _Optional[int] = ..., sweep: _Optional[str] = ..., relative_speed_low: _Optional[float] = ..., relative_speed_high: _Optional[float] = ...) -> None: ...

class PublishedFigure(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class Ranking(_message.Message):
    __slots__ = ["by_cost", "contenders", "left_out", "measure", "name", "standings", "winner"]
    BY_COST_FIELD_NUMBER: _ClassVar[int]
    CONTENDERS_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STANDINGS_FIELD_NUMBER: _ClassVar[int]
    WINNER_FIELD_NUMBER: _ClassVar[int]
    by_cost: bool
    contenders: _containers.RepeatedScalarFieldContainer[str]
    left_out: _containers.RepeatedScalarFieldContainer[str]
    measure: Measure
    name: str
    standings: _containers.RepeatedCompositeFieldContainer[Standing]
    winner: str
    def __init__(self, measure: _Optional[_Union[Measure, str]] = ..., name: _Optional[str] = ..., by_cost: bool = ..., standings: _Optional[_Iterable[_Union[Standing, _Mapping]]] = ..., winner: _Optional[str] = ..., contenders: _Optional[_Iterable[str]] = ..., left_out: _Optional[_Iterable[str]] = ...) -> None: ...

class RecipeInfo(_message.Message):
    __slots__ = ["name", "published", "published_on", "question", "setup", "write_up"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_ON_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    WRITE_UP_FIELD_NUMBER: _ClassVar[int]
    name: str
    published: _containers.RepeatedCompositeFieldContainer[PublishedFigure]
    published_on: str
    question: str
    setup: str
    write_up: str
    def __init__(self, name: _Optional[str] = ..., question: _Optional[str] = ..., setup: _Optional[str] = ..., published: _Optional[_Iterable[_Union[PublishedFigure, _Mapping]]] = ..., published_on: _Optional[str] = ..., write_up: _Optional[str] = ...) -> None: ...

class RecipeList(_message.Message):
    __slots__ = ["recipes"]
    RECIPES_FIELD_NUMBER: _ClassVar[int]
    recipes: _containers.RepeatedCompositeFieldContainer[RecipeInfo]
    def __init__(self, recipes: _Optional[_Iterable[_Union[RecipeInfo, _Mapping]]] = ...) -> None: ...

class SlowGroup(_message.Message):
    __slots__ = ["faster_group", "group", "model", "name", "relative_speed"]
    FASTER_GROUP_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    faster_group: str
    group: str
    model: str
    name: str
    relative_speed: float
    def __init__(self, group: _Optional[str] = ..., faster_group: _Optional[str] = ..., model: _Optional[str] = ..., name: _Optional[str] = ..., relative_speed: _Optional[float] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ["dollars_per_hour", "group", "max_value", "min_value", "nodes", "ratio", "ratio_high", "ratio_low", "strategy", "value"]
    DOLLARS_PER_HOUR_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    MIN_VALUE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    RATIO_HIGH_FIELD_NUMBER: _ClassVar[int]
    RATIO_LOW_FIELD_NUMBER: _ClassVar[int]
    STRATEGY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    dollars_per_hour: float
    group: str
    max_value: float
    min_value: float
    nodes: int
    ratio: float
    ratio_high: float
    ratio_low: float
    strategy: str
    value: float
    def __init__(self, group: _Optional[str] = ..., nodes: _Optional[int] = ..., value: _Optional[float] = ..., min_value: _Optional[float] = ..., max_value: _Optional[float] = ..., ratio: _Optional[float] = ..., ratio_low: _Optional[float] = ..., ratio_high: _Optional[float] = ..., dollars_per_hour: _Optional[float] = ..., strategy: _Optional[str] = ...) -> None: ...

class TimeSplit(_message.Message):
    __slots__ = ["exposed_copy_seconds", "idle_seconds", "kernel_seconds", "launches", "one_step", "other_copy_seconds", "seconds"]
    EXPOSED_COPY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LAUNCHES_FIELD_NUMBER: _ClassVar[int]
    ONE_STEP_FIELD_NUMBER: _ClassVar[int]
    OTHER_COPY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    exposed_copy_seconds: float
    idle_seconds: float
    kernel_seconds: float
    launches: float
    one_step: bool
    other_copy_seconds: float
    seconds: float
    def __init__(self, one_step: bool = ..., seconds: _Optional[float] = ..., kernel_seconds: _Optional[float] = ..., exposed_copy_seconds: _Optional[float] = ..., idle_seconds: _Optional[float] = ..., launches: _Optional[float] = ..., other_copy_seconds: _Optional[float] = ...) -> None: ...

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class NodeState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Measure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ChangeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class HostStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
