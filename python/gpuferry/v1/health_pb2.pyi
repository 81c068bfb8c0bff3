# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import check_pb2 as _check_pb2
from gpuferry.v1 import environment_pb2 as _environment_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
FITNESS_FIT: Fitness
FITNESS_UNFIT: Fitness
FITNESS_UNKNOWN: Fitness
FITNESS_UNSPECIFIED: Fitness

class BadSpell(_message.Message):
    __slots__ = ["cause", "changes", "end_time", "run_id", "slower_since_time", "start_time"]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SLOWER_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    cause: _check_pb2.Cause
    changes: _containers.RepeatedCompositeFieldContainer[_environment_pb2.Difference]
    end_time: _timestamp_pb2.Timestamp
    run_id: str
    slower_since_time: _timestamp_pb2.Timestamp
    start_time: _timestamp_pb2.Timestamp
    def __init__(self, start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., run_id: _Optional[str] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., slower_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., changes: _Optional[_Iterable[_Union[_environment_pb2.Difference, _Mapping]]] = ...) -> None: ...

class Clearing(_message.Message):
    __slots__ = ["time", "user"]
    TIME_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    user: str
    def __init__(self, user: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GpuHealth(_message.Message):
    __slots__ = ["cause", "check_time", "cleared", "fitness", "index", "name", "narrow_link", "needs_action", "run_id", "spell", "suspect", "suspect_setting", "uuid", "verdict"]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CHECK_TIME_FIELD_NUMBER: _ClassVar[int]
    CLEARED_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NARROW_LINK_FIELD_NUMBER: _ClassVar[int]
    NEEDS_ACTION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SPELL_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_SETTING_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    cause: _check_pb2.Cause
    check_time: _timestamp_pb2.Timestamp
    cleared: Clearing
    fitness: Fitness
    index: int
    name: str
    narrow_link: _environment_pb2.Link
    needs_action: bool
    run_id: str
    spell: BadSpell
    suspect: bool
    suspect_setting: _check_pb2.Setting
    uuid: str
    verdict: _check_pb2.Verdict
    def __init__(self, index: _Optional[int] = ..., uuid: _Optional[str] = ..., fitness: _Optional[_Union[Fitness, str]] = ..., cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., suspect: bool = ..., run_id: _Optional[str] = ..., check_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., needs_action: bool = ..., spell: _Optional[_Union[BadSpell, _Mapping]] = ..., cleared: _Optional[_Union[Clearing, _Mapping]] = ..., suspect_setting: _Optional[_Union[_check_pb2.Setting, str]] = ..., name: _Optional[str] = ..., verdict: _Optional[_Union[_check_pb2.Verdict, str]] = ..., narrow_link: _Optional[_Union[_environment_pb2.Link, _Mapping]] = ...) -> None: ...

class Health(_message.Message):
    __slots__ = ["bad_since_time", "cause", "fitness", "gpus", "host", "removed_gpus", "simulated", "summary"]
    BAD_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    REMOVED_GPUS_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    bad_since_time: _timestamp_pb2.Timestamp
    cause: _check_pb2.Cause
    fitness: Fitness
    gpus: _containers.RepeatedCompositeFieldContainer[GpuHealth]
    host: str
    removed_gpus: _containers.RepeatedCompositeFieldContainer[GpuHealth]
    simulated: bool
    summary: str
    def __init__(self, fitness: _Optional[_Union[Fitness, str]] = ..., summary: _Optional[str] = ..., cause: _Optional[_Union[_check_pb2.Cause, str]] = ..., gpus: _Optional[_Iterable[_Union[GpuHealth, _Mapping]]] = ..., simulated: bool = ..., host: _Optional[str] = ..., bad_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., removed_gpus: _Optional[_Iterable[_Union[GpuHealth, _Mapping]]] = ...) -> None: ...

class Fitness(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
