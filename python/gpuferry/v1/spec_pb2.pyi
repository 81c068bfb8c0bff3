# mypy: ignore-errors
from gpuferry.v1 import profile_pb2 as _profile_pb2
from gpuferry.v1 import terms_pb2 as _terms_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
WHEN_BUSY_RUN: WhenBusy
WHEN_BUSY_SKIP: WhenBusy
WHEN_BUSY_UNSPECIFIED: WhenBusy
WHEN_BUSY_WAIT: WhenBusy
WHEN_BUSY_YIELD: WhenBusy

class AdviseSpec(_message.Message):
    __slots__ = ["framework", "fresh_output", "input_bytes", "kernel_seconds", "loop", "memory", "output_bytes", "reads", "repeats", "splittable"]
    FRAMEWORK_FIELD_NUMBER: _ClassVar[int]
    FRESH_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LOOP_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    SPLITTABLE_FIELD_NUMBER: _ClassVar[int]
    framework: _terms_pb2.Framework
    fresh_output: bool
    input_bytes: int
    kernel_seconds: float
    loop: bool
    memory: _terms_pb2.Memory
    output_bytes: int
    reads: int
    repeats: int
    splittable: bool
    def __init__(self, input_bytes: _Optional[int] = ..., output_bytes: _Optional[int] = ..., kernel_seconds: _Optional[float] = ..., reads: _Optional[int] = ..., splittable: bool = ..., memory: _Optional[_Union[_terms_pb2.Memory, str]] = ..., repeats: _Optional[int] = ..., framework: _Optional[_Union[_terms_pb2.Framework, str]] = ..., loop: bool = ..., fresh_output: bool = ...) -> None: ...

class BatchSpec(_message.Message):
    __slots__ = ["copies", "directions", "memories", "sizes", "strategies"]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STRATEGIES_FIELD_NUMBER: _ClassVar[int]
    copies: int
    directions: _containers.RepeatedScalarFieldContainer[_terms_pb2.Direction]
    memories: _containers.RepeatedScalarFieldContainer[_terms_pb2.Memory]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    strategies: _containers.RepeatedScalarFieldContainer[_terms_pb2.Strategy]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ..., copies: _Optional[int] = ..., directions: _Optional[_Iterable[_Union[_terms_pb2.Direction, str]]] = ..., memories: _Optional[_Iterable[_Union[_terms_pb2.Memory, str]]] = ..., strategies: _Optional[_Iterable[_Union[_terms_pb2.Strategy, str]]] = ...) -> None: ...

class CheckSpec(_message.Message):
    __slots__ = ["expect_gpus", "min_d2h_bytes_per_second", "min_h2d_bytes_per_second", "standard"]
    EXPECT_GPUS_FIELD_NUMBER: _ClassVar[int]
    MIN_D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    MIN_H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    STANDARD_FIELD_NUMBER: _ClassVar[int]
    expect_gpus: int
    min_d2h_bytes_per_second: float
    min_h2d_bytes_per_second: float
    standard: bool
    def __init__(self, min_h2d_bytes_per_second: _Optional[float] = ..., min_d2h_bytes_per_second: _Optional[float] = ..., standard: bool = ..., expect_gpus: _Optional[int] = ...) -> None: ...

class FileSpec(_message.Message):
    __slots__ = ["device_memory", "output", "passes", "path", "readers", "size", "strategies"]
    DEVICE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    READERS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STRATEGIES_FIELD_NUMBER: _ClassVar[int]
    device_memory: int
    output: str
    passes: _containers.RepeatedScalarFieldContainer[int]
    path: str
    readers: int
    size: int
    strategies: _containers.RepeatedScalarFieldContainer[_terms_pb2.Strategy]
    def __init__(self, path: _Optional[str] = ..., size: _Optional[int] = ..., output: _Optional[str] = ..., device_memory: _Optional[int] = ..., strategies: _Optional[_Iterable[_Union[_terms_pb2.Strategy, str]]] = ..., passes: _Optional[_Iterable[int]] = ..., readers: _Optional[int] = ...) -> None: ...

class OffloadSpec(_message.Message):
    __slots__ = ["allocations", "dtypes", "elements", "iterations", "operations_per_byte", "shapes", "sizes", "strategies", "workloads"]
    ALLOCATIONS_FIELD_NUMBER: _ClassVar[int]
    DTYPES_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_PER_BYTE_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STRATEGIES_FIELD_NUMBER: _ClassVar[int]
    WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    allocations: _containers.RepeatedScalarFieldContainer[_terms_pb2.Allocation]
    dtypes: _containers.RepeatedScalarFieldContainer[_terms_pb2.Dtype]
    elements: _containers.RepeatedScalarFieldContainer[int]
    iterations: _containers.RepeatedScalarFieldContainer[int]
    operations_per_byte: float
    shapes: _containers.RepeatedScalarFieldContainer[str]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    strategies: _containers.RepeatedScalarFieldContainer[_terms_pb2.Strategy]
    workloads: _containers.RepeatedScalarFieldContainer[_terms_pb2.Workload]
    def __init__(self, workloads: _Optional[_Iterable[_Union[_terms_pb2.Workload, str]]] = ..., dtypes: _Optional[_Iterable[_Union[_terms_pb2.Dtype, str]]] = ..., elements: _Optional[_Iterable[int]] = ..., sizes: _Optional[_Iterable[int]] = ..., iterations: _Optional[_Iterable[int]] = ..., strategies: _Optional[_Iterable[_Union[_terms_pb2.Strategy, str]]] = ..., allocations: _Optional[_Iterable[_Union[_terms_pb2.Allocation, str]]] = ..., operations_per_byte: _Optional[float] = ..., shapes: _Optional[_Iterable[str]] = ...) -> None: ...

class OverlapSpec(_message.Message):
    __slots__ = ["chunks", "dtype", "job_counts", "jobs", "kernel_seconds", "memories", "operations_per_byte", "shapes", "sizes", "strategies", "stream_counts", "streams", "tune_seconds", "workload"]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    JOB_COUNTS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_PER_BYTE_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STRATEGIES_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    STREAM_COUNTS_FIELD_NUMBER: _ClassVar[int]
    TUNE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WORKLOAD_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedScalarFieldContainer[int]
    dtype: _terms_pb2.Dtype
    job_counts: _containers.RepeatedScalarFieldContainer[int]
    jobs: int
    kernel_seconds: _containers.RepeatedScalarFieldContainer[float]
    memories: _containers.RepeatedScalarFieldContainer[_terms_pb2.Memory]
    operations_per_byte: float
    shapes: _containers.RepeatedScalarFieldContainer[str]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    strategies: _containers.RepeatedScalarFieldContainer[_terms_pb2.Strategy]
    stream_counts: _containers.RepeatedScalarFieldContainer[int]
    streams: int
    tune_seconds: float
    workload: _terms_pb2.Workload
    def __init__(self, workload: _Optional[_Union[_terms_pb2.Workload, str]] = ..., dtype: _Optional[_Union[_terms_pb2.Dtype, str]] = ..., sizes: _Optional[_Iterable[int]] = ..., jobs: _Optional[int] = ..., strategies: _Optional[_Iterable[_Union[_terms_pb2.Strategy, str]]] = ..., streams: _Optional[int] = ..., operations_per_byte: _Optional[float] = ..., tune_seconds: _Optional[float] = ..., job_counts: _Optional[_Iterable[int]] = ..., stream_counts: _Optional[_Iterable[int]] = ..., shapes: _Optional[_Iterable[str]] = ..., chunks: _Optional[_Iterable[int]] = ..., kernel_seconds: _Optional[_Iterable[float]] = ..., memories: _Optional[_Iterable[_Union[_terms_pb2.Memory, str]]] = ...) -> None: ...

class ReplaySpec(_message.Message):
    __slots__ = ["framework", "outside_loop", "profile", "what_if"]
    FRAMEWORK_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_LOOP_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    WHAT_IF_FIELD_NUMBER: _ClassVar[int]
    framework: _terms_pb2.Framework
    outside_loop: _profile_pb2.Profile
    profile: _profile_pb2.Profile
    what_if: bool
    def __init__(self, profile: _Optional[_Union[_profile_pb2.Profile, _Mapping]] = ..., framework: _Optional[_Union[_terms_pb2.Framework, str]] = ..., what_if: bool = ..., outside_loop: _Optional[_Union[_profile_pb2.Profile, _Mapping]] = ...) -> None: ...

class RunSpec(_message.Message):
    __slots__ = ["advise", "batch", "check", "file", "gpus", "labels", "offload", "overlap", "recipe", "replay", "sampling", "timeout_seconds", "topology", "transfer", "when_busy"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ADVISE_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    OFFLOAD_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    REPLAY_FIELD_NUMBER: _ClassVar[int]
    SAMPLING_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOPOLOGY_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_FIELD_NUMBER: _ClassVar[int]
    WHEN_BUSY_FIELD_NUMBER: _ClassVar[int]
    advise: AdviseSpec
    batch: BatchSpec
    check: CheckSpec
    file: FileSpec
    gpus: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.ScalarMap[str, str]
    offload: OffloadSpec
    overlap: OverlapSpec
    recipe: str
    replay: ReplaySpec
    sampling: Sampling
    timeout_seconds: float
    topology: TopologySpec
    transfer: TransferSpec
    when_busy: WhenBusy
    def __init__(self, recipe: _Optional[str] = ..., gpus: _Optional[_Iterable[str]] = ..., sampling: _Optional[_Union[Sampling, _Mapping]] = ..., timeout_seconds: _Optional[float] = ..., when_busy: _Optional[_Union[WhenBusy, str]] = ..., labels: _Optional[_Mapping[str, str]] = ..., transfer: _Optional[_Union[TransferSpec, _Mapping]] = ..., overlap: _Optional[_Union[OverlapSpec, _Mapping]] = ..., offload: _Optional[_Union[OffloadSpec, _Mapping]] = ..., file: _Optional[_Union[FileSpec, _Mapping]] = ..., advise: _Optional[_Union[AdviseSpec, _Mapping]] = ..., check: _Optional[_Union[CheckSpec, _Mapping]] = ..., topology: _Optional[_Union[TopologySpec, _Mapping]] = ..., replay: _Optional[_Union[ReplaySpec, _Mapping]] = ..., batch: _Optional[_Union[BatchSpec, _Mapping]] = ...) -> None: ...

class Sampling(_message.Message):
    __slots__ = ["case_seconds", "min_samples", "precision"]
    CASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MIN_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    case_seconds: float
    min_samples: int
    precision: float
    def __init__(self, precision: _Optional[float] = ..., min_samples: _Optional[int] = ..., case_seconds: _Optional[float] = ...) -> None: ...

class TopologySpec(_message.Message):
    __slots__ = ["size"]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    size: int
    def __init__(self, size: _Optional[int] = ...) -> None: ...

class TransferSpec(_message.Message):
    __slots__ = ["calls", "clock", "directions", "engines", "memories", "repeats", "sizes", "stream_counts"]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    ENGINES_FIELD_NUMBER: _ClassVar[int]
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STREAM_COUNTS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedScalarFieldContainer[_terms_pb2.Call]
    clock: _terms_pb2.Clock
    directions: _containers.RepeatedScalarFieldContainer[_terms_pb2.Direction]
    engines: _containers.RepeatedScalarFieldContainer[_terms_pb2.Engine]
    memories: _containers.RepeatedScalarFieldContainer[_terms_pb2.Memory]
    repeats: int
    sizes: _containers.RepeatedScalarFieldContainer[int]
    stream_counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ..., directions: _Optional[_Iterable[_Union[_terms_pb2.Direction, str]]] = ..., memories: _Optional[_Iterable[_Union[_terms_pb2.Memory, str]]] = ..., engines: _Optional[_Iterable[_Union[_terms_pb2.Engine, str]]] = ..., calls: _Optional[_Iterable[_Union[_terms_pb2.Call, str]]] = ..., clock: _Optional[_Union[_terms_pb2.Clock, str]] = ..., repeats: _Optional[int] = ..., stream_counts: _Optional[_Iterable[int]] = ...) -> None: ...

class WhenBusy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
