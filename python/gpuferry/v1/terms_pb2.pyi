# mypy: ignore-errors
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

ALLOCATION_EACH_CALL: Allocation
ALLOCATION_FRESH: Allocation
ALLOCATION_FRESH_HUGE: Allocation
ALLOCATION_ONCE: Allocation
ALLOCATION_UNSPECIFIED: Allocation
CALL_ASYNC: Call
CALL_BLOCKING: Call
CALL_UNSPECIFIED: Call
CALL_WAITED: Call
CLOCK_DEVICE: Clock
CLOCK_HOST: Clock
CLOCK_UNSPECIFIED: Clock
DESCRIPTOR: _descriptor.FileDescriptor
DIRECTION_D2D: Direction
DIRECTION_D2H: Direction
DIRECTION_DUPLEX: Direction
DIRECTION_H2D: Direction
DIRECTION_UNSPECIFIED: Direction
DTYPE_FLOAT32: Dtype
DTYPE_FLOAT64: Dtype
DTYPE_INT32: Dtype
DTYPE_INT64: Dtype
DTYPE_UNSPECIFIED: Dtype
ENGINE_COPY: Engine
ENGINE_KERNEL: Engine
ENGINE_STAGED: Engine
ENGINE_UNSPECIFIED: Engine
EXPERIMENT_ADVISE: Experiment
EXPERIMENT_BATCH: Experiment
EXPERIMENT_CHECK: Experiment
EXPERIMENT_FILE: Experiment
EXPERIMENT_OFFLOAD: Experiment
EXPERIMENT_OVERLAP: Experiment
EXPERIMENT_REPLAY: Experiment
EXPERIMENT_TOPOLOGY: Experiment
EXPERIMENT_TRANSFER: Experiment
EXPERIMENT_UNSPECIFIED: Experiment
FIX_ACCELERATE: Fix
FIX_AHEAD: Fix
FIX_ALL: Fix
FIX_ASYNC: Fix
FIX_NONE: Fix
FIX_PACK: Fix
FIX_PIN: Fix
FIX_STAGE: Fix
FIX_UNSPECIFIED: Fix
FRAMEWORK_CUDA: Framework
FRAMEWORK_CUPY: Framework
FRAMEWORK_JAX: Framework
FRAMEWORK_NUMBA: Framework
FRAMEWORK_PYTORCH: Framework
FRAMEWORK_UNSPECIFIED: Framework
MEMORY_FRESH: Memory
MEMORY_FRESH_HUGE: Memory
MEMORY_MANAGED: Memory
MEMORY_MANAGED_PREFETCH: Memory
MEMORY_PAGEABLE: Memory
MEMORY_PINNED: Memory
MEMORY_REGISTERED: Memory
MEMORY_UNSPECIFIED: Memory
MEMORY_WRITE_COMBINED: Memory
PHASE_COMPUTE: Phase
PHASE_RECEIVE: Phase
PHASE_SEND: Phase
PHASE_SETUP: Phase
PHASE_UNSPECIFIED: Phase
PHASE_WRITE: Phase
STRATEGY_2D: Strategy
STRATEGY_AHEAD: Strategy
STRATEGY_BATCH_CALL: Strategy
STRATEGY_CHUNKED: Strategy
STRATEGY_COPY_EACH_STEP: Strategy
STRATEGY_CPU_ALL: Strategy
STRATEGY_CPU_SINGLE: Strategy
STRATEGY_DEFAULT_STREAM: Strategy
STRATEGY_GATHER: Strategy
STRATEGY_GRAPH: Strategy
STRATEGY_LANES: Strategy
STRATEGY_MANAGED: Strategy
STRATEGY_MAPPED: Strategy
STRATEGY_ONE_BY_ONE: Strategy
STRATEGY_PACKED: Strategy
STRATEGY_PAGEABLE: Strategy
STRATEGY_PINNED: Strategy
STRATEGY_REGISTERED: Strategy
STRATEGY_RESIDENT: Strategy
STRATEGY_STAGED: Strategy
STRATEGY_STREAMS: Strategy
STRATEGY_STREAMS_BY_PHASE: Strategy
STRATEGY_UNSPECIFIED: Strategy
WORKLOAD_ADD: Workload
WORKLOAD_HEAT: Workload
WORKLOAD_HYPOT: Workload
WORKLOAD_MATMUL: Workload
WORKLOAD_POLAR: Workload
WORKLOAD_SYNTHETIC: Workload
WORKLOAD_UNSPECIFIED: Workload

class Experiment(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Direction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Memory(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Engine(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Call(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Clock(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Workload(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Strategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Fix(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Framework(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Allocation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
