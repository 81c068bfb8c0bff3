# mypy: ignore-errors
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from gpuferry.v1 import error_pb2 as _error_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OCCUPANCY_BUSY: Occupancy
OCCUPANCY_FREE: Occupancy
OCCUPANCY_UNKNOWN: Occupancy
OCCUPANCY_UNSPECIFIED: Occupancy
PATH_VISIBILITY_COMPLETE: PathVisibility
PATH_VISIBILITY_HIDDEN: PathVisibility
PATH_VISIBILITY_PARTIAL: PathVisibility
PATH_VISIBILITY_UNSPECIFIED: PathVisibility

class Device(_message.Message):
    __slots__ = ["aer_errors", "aer_errors_in_run", "aspm_l1", "compute_capability", "confidential_computing", "copy_engines", "diagnostics", "exclusive_process", "index", "iommu_type", "link", "max_link", "maybe_dead", "memory_bytes", "mig_instances", "missing_since_time", "name", "narrow_link", "numa_node", "occupancy", "path", "path_visibility", "pci_bus_id", "pcie_replays", "pcie_replays_in_run", "placed_near", "placement", "present_link", "problem", "problem_detail", "serial", "throttling", "used_by", "uuid", "vbios_version", "wsl"]
    AER_ERRORS_FIELD_NUMBER: _ClassVar[int]
    AER_ERRORS_IN_RUN_FIELD_NUMBER: _ClassVar[int]
    ASPM_L1_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    CONFIDENTIAL_COMPUTING_FIELD_NUMBER: _ClassVar[int]
    COPY_ENGINES_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_PROCESS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    IOMMU_TYPE_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    MAX_LINK_FIELD_NUMBER: _ClassVar[int]
    MAYBE_DEAD_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MIG_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    MISSING_SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NARROW_LINK_FIELD_NUMBER: _ClassVar[int]
    NUMA_NODE_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PATH_VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    PCIE_REPLAYS_FIELD_NUMBER: _ClassVar[int]
    PCIE_REPLAYS_IN_RUN_FIELD_NUMBER: _ClassVar[int]
    PCI_BUS_ID_FIELD_NUMBER: _ClassVar[int]
    PLACED_NEAR_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    PRESENT_LINK_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_DETAIL_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    SERIAL_FIELD_NUMBER: _ClassVar[int]
    THROTTLING_FIELD_NUMBER: _ClassVar[int]
    USED_BY_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    VBIOS_VERSION_FIELD_NUMBER: _ClassVar[int]
    WSL_FIELD_NUMBER: _ClassVar[int]
    aer_errors: int
    aer_errors_in_run: int
    aspm_l1: bool
    compute_capability: str
    confidential_computing: bool
    copy_engines: int
    diagnostics: Diagnostics
    exclusive_process: bool
    index: int
    iommu_type: str
    link: Link
    max_link: Link
    maybe_dead: bool
    memory_bytes: int
    mig_instances: _containers.RepeatedScalarFieldContainer[str]
    missing_since_time: _timestamp_pb2.Timestamp
    name: str
    narrow_link: Link
    numa_node: int
    occupancy: Occupancy
    path: _containers.RepeatedCompositeFieldContainer[Hop]
    path_visibility: PathVisibility
    pci_bus_id: str
    pcie_replays: int
    pcie_replays_in_run: int
    placed_near: bool
    placement: str
    present_link: Link
    problem: str
    problem_detail: _error_pb2.ErrorDetail
    serial: str
    throttling: _containers.RepeatedScalarFieldContainer[str]
    used_by: str
    uuid: str
    vbios_version: str
    wsl: bool
    def __init__(self, index: _Optional[int] = ..., uuid: _Optional[str] = ..., name: _Optional[str] = ..., memory_bytes: _Optional[int] = ..., compute_capability: _Optional[str] = ..., pci_bus_id: _Optional[str] = ..., numa_node: _Optional[int] = ..., max_link: _Optional[_Union[Link, _Mapping]] = ..., link: _Optional[_Union[Link, _Mapping]] = ..., copy_engines: _Optional[int] = ..., placement: _Optional[str] = ..., problem: _Optional[str] = ..., pcie_replays: _Optional[int] = ..., pcie_replays_in_run: _Optional[int] = ..., throttling: _Optional[_Iterable[str]] = ..., present_link: _Optional[_Union[Link, _Mapping]] = ..., used_by: _Optional[str] = ..., placed_near: bool = ..., problem_detail: _Optional[_Union[_error_pb2.ErrorDetail, _Mapping]] = ..., path: _Optional[_Iterable[_Union[Hop, _Mapping]]] = ..., path_visibility: _Optional[_Union[PathVisibility, str]] = ..., serial: _Optional[str] = ..., vbios_version: _Optional[str] = ..., confidential_computing: bool = ..., exclusive_process: bool = ..., mig_instances: _Optional[_Iterable[str]] = ..., occupancy: _Optional[_Union[Occupancy, str]] = ..., aer_errors: _Optional[int] = ..., aer_errors_in_run: _Optional[int] = ..., iommu_type: _Optional[str] = ..., aspm_l1: bool = ..., diagnostics: _Optional[_Union[Diagnostics, _Mapping]] = ..., missing_since_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., maybe_dead: bool = ..., wsl: bool = ..., narrow_link: _Optional[_Union[Link, _Mapping]] = ...) -> None: ...

class Diagnostics(_message.Message):
    __slots__ = ["busy_cpus", "busy_neighbours", "hidden_neighbours", "host_copy_bytes_per_second", "host_cpus", "kernel_copy_bytes_per_second", "wire_d2h_bytes_per_second", "wire_h2d_bytes_per_second"]
    BUSY_CPUS_FIELD_NUMBER: _ClassVar[int]
    BUSY_NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    HOST_COPY_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    HOST_CPUS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_COPY_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    WIRE_D2H_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    WIRE_H2D_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    busy_cpus: float
    busy_neighbours: _containers.RepeatedScalarFieldContainer[int]
    hidden_neighbours: _containers.RepeatedScalarFieldContainer[int]
    host_copy_bytes_per_second: float
    host_cpus: int
    kernel_copy_bytes_per_second: float
    wire_d2h_bytes_per_second: float
    wire_h2d_bytes_per_second: float
    def __init__(self, host_copy_bytes_per_second: _Optional[float] = ..., busy_cpus: _Optional[float] = ..., host_cpus: _Optional[int] = ..., busy_neighbours: _Optional[_Iterable[int]] = ..., kernel_copy_bytes_per_second: _Optional[float] = ..., hidden_neighbours: _Optional[_Iterable[int]] = ..., wire_h2d_bytes_per_second: _Optional[float] = ..., wire_d2h_bytes_per_second: _Optional[float] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ["after", "before", "gpu", "gpu_fact", "what"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    GPU_FACT_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    WHAT_FIELD_NUMBER: _ClassVar[int]
    after: str
    before: str
    gpu: int
    gpu_fact: str
    what: str
    def __init__(self, what: _Optional[str] = ..., before: _Optional[str] = ..., after: _Optional[str] = ..., gpu: _Optional[int] = ..., gpu_fact: _Optional[str] = ...) -> None: ...

class Environment(_message.Message):
    __slots__ = ["cpu", "cpu_threads", "cuda_version", "devices", "driver_hung", "driver_version", "gpu_count", "gpuferry_version", "host", "kernel", "labels", "memory_bytes", "other_devices", "simulated_machine", "simulation"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CPU_FIELD_NUMBER: _ClassVar[int]
    CPU_THREADS_FIELD_NUMBER: _ClassVar[int]
    CUDA_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    DRIVER_HUNG_FIELD_NUMBER: _ClassVar[int]
    DRIVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    GPUFERRY_VERSION_FIELD_NUMBER: _ClassVar[int]
    GPU_COUNT_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    OTHER_DEVICES_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_MACHINE_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_FIELD_NUMBER: _ClassVar[int]
    cpu: str
    cpu_threads: int
    cuda_version: str
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    driver_hung: bool
    driver_version: str
    gpu_count: int
    gpuferry_version: str
    host: str
    kernel: str
    labels: _containers.ScalarMap[str, str]
    memory_bytes: int
    other_devices: _containers.RepeatedCompositeFieldContainer[Device]
    simulated_machine: str
    simulation: str
    def __init__(self, host: _Optional[str] = ..., cpu: _Optional[str] = ..., cpu_threads: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., kernel: _Optional[str] = ..., driver_version: _Optional[str] = ..., cuda_version: _Optional[str] = ..., gpuferry_version: _Optional[str] = ..., simulation: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., labels: _Optional[_Mapping[str, str]] = ..., other_devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., gpu_count: _Optional[int] = ..., simulated_machine: _Optional[str] = ..., driver_hung: bool = ...) -> None: ...

class Hop(_message.Message):
    __slots__ = ["link", "max_link", "other_branches", "port"]
    LINK_FIELD_NUMBER: _ClassVar[int]
    MAX_LINK_FIELD_NUMBER: _ClassVar[int]
    OTHER_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    link: Link
    max_link: Link
    other_branches: _containers.RepeatedCompositeFieldContainer[Link]
    port: str
    def __init__(self, port: _Optional[str] = ..., max_link: _Optional[_Union[Link, _Mapping]] = ..., link: _Optional[_Union[Link, _Mapping]] = ..., other_branches: _Optional[_Iterable[_Union[Link, _Mapping]]] = ...) -> None: ...

class Link(_message.Message):
    __slots__ = ["generation", "width"]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    generation: int
    width: int
    def __init__(self, generation: _Optional[int] = ..., width: _Optional[int] = ...) -> None: ...

class PathVisibility(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Occupancy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
