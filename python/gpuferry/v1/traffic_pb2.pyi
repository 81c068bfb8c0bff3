# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CEILING_BASIS_CHECK: CeilingBasis
CEILING_BASIS_LINK: CeilingBasis
CEILING_BASIS_UNSPECIFIED: CeilingBasis
DESCRIPTOR: _descriptor.FileDescriptor
TRAFFIC_SOURCE_COUNTERS: TrafficSource
TRAFFIC_SOURCE_GPM: TrafficSource
TRAFFIC_SOURCE_UNSPECIFIED: TrafficSource
TRAFFIC_SOURCE_WINDOWS: TrafficSource
TRAFFIC_STATE_CEILING_UNKNOWN: TrafficState
TRAFFIC_STATE_FULL: TrafficState
TRAFFIC_STATE_IDLE: TrafficState
TRAFFIC_STATE_NARROW: TrafficState
TRAFFIC_STATE_NOT_FULL: TrafficState
TRAFFIC_STATE_NO_ANSWER: TrafficState
TRAFFIC_STATE_NO_COUNTERS: TrafficState
TRAFFIC_STATE_PAGEABLE_RATE: TrafficState
TRAFFIC_STATE_UNREACHABLE: TrafficState
TRAFFIC_STATE_UNSPECIFIED: TrafficState
TRAFFIC_STATE_UPLINK_FULL: TrafficState

class FullUplink(_message.Message):
    __slots__ = ["bytes_per_second", "gpus", "link", "may_be_peer_copies", "port", "share"]
    BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    MAY_BE_PEER_COPIES_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    bytes_per_second: float
    gpus: _containers.RepeatedScalarFieldContainer[int]
    link: _environment_pb2.Link
    may_be_peer_copies: bool
    port: str
    share: float
    def __init__(self, port: _Optional[str] = ..., link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., gpus: _Optional[_Iterable[int]] = ..., bytes_per_second: _Optional[float] = ..., share: _Optional[float] = ..., may_be_peer_copies: bool = ...) -> None: ...

class GpuProcess(_message.Message):
    __slots__ = ["pid", "pod", "program", "slurm_job", "user"]
    PID_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    SLURM_JOB_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    pid: int
    pod: str
    program: str
    slurm_job: str
    user: str
    def __init__(self, pid: _Optional[int] = ..., user: _Optional[str] = ..., program: _Optional[str] = ..., slurm_job: _Optional[str] = ..., pod: _Optional[str] = ...) -> None: ...

class GpuTraffic(_message.Message):
    __slots__ = ["ceiling_basis", "d2h_bytes_per_second", "d2h_ceiling_bytes_per_second", "d2h_history", "d2h_total_bytes", "gpu", "h2d_bytes_per_second", "h2d_ceiling_bytes_per_second", "h2d_history", "h2d_total_bytes", "kernel_percent", "link", "max_link", "name", "processes", "sampled_seconds", "share", "source", "state", "usual_link", "utilisation_percent", "uuid"]
    CEILING_BASIS_FIELD_NUMBER: _ClassVar[int]
    D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    D2H_CEILING_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    D2H_HISTORY_FIELD_NUMBER: _ClassVar[int]
    D2H_TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    H2D_CEILING_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    H2D_HISTORY_FIELD_NUMBER: _ClassVar[int]
    H2D_TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    KERNEL_PERCENT_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    MAX_LINK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROCESSES_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    USUAL_LINK_FIELD_NUMBER: _ClassVar[int]
    UTILISATION_PERCENT_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    ceiling_basis: CeilingBasis
    d2h_bytes_per_second: float
    d2h_ceiling_bytes_per_second: float
    d2h_history: _containers.RepeatedScalarFieldContainer[float]
    d2h_total_bytes: float
    gpu: int
    h2d_bytes_per_second: float
    h2d_ceiling_bytes_per_second: float
    h2d_history: _containers.RepeatedScalarFieldContainer[float]
    h2d_total_bytes: float
    kernel_percent: float
    link: _environment_pb2.Link
    max_link: _environment_pb2.Link
    name: str
    processes: _containers.RepeatedCompositeFieldContainer[GpuProcess]
    sampled_seconds: float
    share: float
    source: TrafficSource
    state: TrafficState
    usual_link: _environment_pb2.Link
    utilisation_percent: float
    uuid: str
    def __init__(self, gpu: _Optional[int] = ..., uuid: _Optional[str] = ..., name: _Optional[str] = ..., state: _Optional[_Union[TrafficState, str]] = ..., h2d_bytes_per_second: _Optional[float] = ..., d2h_bytes_per_second: _Optional[float] = ..., share: _Optional[float] = ..., h2d_ceiling_bytes_per_second: _Optional[float] = ..., d2h_ceiling_bytes_per_second: _Optional[float] = ..., ceiling_basis: _Optional[_Union[CeilingBasis, str]] = ..., link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., max_link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., usual_link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ..., utilisation_percent: _Optional[float] = ..., kernel_percent: _Optional[float] = ..., processes: _Optional[_Iterable[_Union[GpuProcess, _Mapping]]] = ..., h2d_history: _Optional[_Iterable[float]] = ..., d2h_history: _Optional[_Iterable[float]] = ..., source: _Optional[_Union[TrafficSource, str]] = ..., h2d_total_bytes: _Optional[float] = ..., d2h_total_bytes: _Optional[float] = ..., sampled_seconds: _Optional[float] = ...) -> None: ...

class Traffic(_message.Message):
    __slots__ = ["answer", "full_uplinks", "gpus", "host", "simulated", "time"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    FULL_UPLINKS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    answer: _containers.RepeatedScalarFieldContainer[str]
    full_uplinks: _containers.RepeatedCompositeFieldContainer[FullUplink]
    gpus: _containers.RepeatedCompositeFieldContainer[GpuTraffic]
    host: str
    simulated: bool
    time: _timestamp_pb2.Timestamp
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., host: _Optional[str] = ..., simulated: bool = ..., answer: _Optional[_Iterable[str]] = ..., gpus: _Optional[_Iterable[_Union[GpuTraffic, _Mapping]]] = ..., full_uplinks: _Optional[_Iterable[_Union[FullUplink, _Mapping]]] = ...) -> None: ...

class TrafficState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class CeilingBasis(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class TrafficSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
