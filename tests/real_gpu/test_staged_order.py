"""A staged copy begins when a kernel on its stream would, for each pairing of kinds of stream."""

import ctypes
import itertools
import time

import pytest
from test_real_gpu import UUID
from test_staged import copy, cupy, daemon_on_the_path, numpy, python  # noqa: F401

pytestmark = pytest.mark.skipif(not UUID, reason="needs a GPU")

KIB, MIB = 1 << 10, 1 << 20
# Each side of where the driver changes its way of sending, where staging starts, where the driver
# starts to block, and where staging tries two kinds of store.
SIZES = [size + more for size in (64 * KIB, 2 * MIB) for more in (0, 1)]
SIZES += [size - less for size in (512 * KIB, 4 * MIB, 64 * MIB) for less in (1, 0)]
KINDS = ["legacy", "per-thread", "blocking", "other blocking", "non-blocking"]
# Long enough for a copy that did not wait to be over first.
DELAY_SECONDS = 0.03
LATE_FILL = """
extern "C" __global__ void late_fill(unsigned char* data, size_t bytes, int value) {
  for (auto start = clock64(); clock64() < start + 50000000;) {}
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes; i += gridDim.x * blockDim.x)
    data[i] = value;
}"""


class Rig:
    def __init__(self, cupy):  # noqa: F811
        self.cupy, make = cupy, cupy.cuda.Stream
        streams = [make.null, make.ptds, make(), make(), make(non_blocking=True)]
        self.streams = dict(zip(KINDS, streams, strict=True))
        self._kernel = cupy.RawKernel(LATE_FILL, "late_fill")

    def fill_late(self, address, size, value, stream):
        with stream:
            self._kernel((64,), (256,), (numpy.uint64(address), numpy.uint64(size), value))

    def settle(self):
        self.cupy.cuda.Device().synchronize()


@pytest.fixture
def rig(cupy):  # noqa: F811
    return Rig(cupy)


def is_ordered(earlier, later):
    pair = {earlier, later}
    return len(pair) == 1 or ("legacy" in pair and "non-blocking" not in pair)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pinned", [False, True])
def test_it_follows_kernels_and_host_functions(rig, size, pinned):
    host = numpy.zeros(size, "u1")
    if pinned:
        host = numpy.frombuffer(rig.cupy.cuda.alloc_pinned_memory(size), "u1", size)
    device = rig.cupy.zeros(size, "u1")
    pairs = [pair for pair in itertools.product(KINDS, KINDS) if is_ordered(*pair)]
    for value, pair in zip(itertools.count(1, 4), pairs):
        earlier, later = (rig.streams[kind] for kind in pair)
        rig.fill_late(device.data.ptr, size, value, earlier)
        with later:
            assert (copy(host, device) == value).all(), ("receive after a kernel", pair)

        rig.fill_late(device.data.ptr, size, value + 1, earlier)
        with later:
            copy(device, host)
        rig.settle()
        assert (device.get() == value).all(), ("send after a kernel", pair)

        earlier.launch_host_func(lambda v: (time.sleep(DELAY_SECONDS), host.fill(v)), value + 2)
        with later:
            copy(device, host)
        rig.settle()
        assert (device.get() == value + 2).all(), ("send after a host function", pair)

        earlier.launch_host_func(lambda v: (time.sleep(DELAY_SECONDS), host.fill(v)), value + 3)
        with later:
            copy(host, device)
        rig.settle()
        assert (host == value + 2).all(), ("receive after a host function", pair)


@pytest.mark.parametrize("size", SIZES)
def test_it_does_not_wait_for_a_stream_that_a_kernel_would_not(rig, size):
    host, device = numpy.ones(size, "u1"), rig.cupy.zeros(size, "u1")
    copy(host, copy(device, host))
    flag = numpy.frombuffer(rig.cupy.cuda.alloc_pinned_memory(4), "i4", 1)
    hold = rig.cupy.RawKernel(
        """extern "C" __global__ void hold(volatile int* flag) {
          for (auto start = clock64(); !*flag && clock64() < start + 4000000000;) {}
        }""",
        "hold",
    )
    for pair in itertools.product(KINDS, KINDS):
        if is_ordered(*pair):
            continue
        held, own = (rig.streams[kind] for kind in pair)
        flag[0] = 0
        with held:
            hold((1,), (1,), (numpy.uint64(flag.ctypes.data),))
        with own:
            copy(host, copy(device, host))
        still_held = not held.done
        flag[0] = 1
        rig.settle()
        assert still_held, pair


def test_the_driver_orders_as_little_as_the_fake_runtime(rig):
    legacy, blocking = rig.streams["legacy"], rig.streams["blocking"]
    host, device = numpy.zeros(1, "u1"), rig.cupy.ones(1, "u1")
    legacy.launch_host_func(lambda _: (time.sleep(0.5), host.fill(1)), None)
    event = blocking.record(rig.cupy.cuda.Event(disable_timing=True))
    blocking.synchronize()
    assert host[0] == 0
    device.data.copy_from_host_async(host.ctypes.data_as(ctypes.c_void_p), 1, blocking)
    event.synchronize()
    assert host[0] == 1 and device.get()[0] == 0


@pytest.mark.parametrize("size", [KIB, 8 * MIB])
@pytest.mark.parametrize("kind", ["mapped_array", "managed_array"])
def test_it_follows_the_stream_of_numbas_host_arrays(rig, size, kind):
    cuda = pytest.importorskip("numba.cuda")
    own = rig.streams["non-blocking"]
    host = getattr(cuda, kind)(size, "u1", stream=cuda.external_stream(own.ptr))
    device = rig.cupy.zeros(size, "u1")
    for value, source in enumerate([host, host[:]], 1):
        rig.fill_late(host.ctypes.data, size, value, own)
        assert (copy(device, source).get() == value).all()


def test_it_follows_a_stream_of_another_context():
    python("""
import ctypes, time, types, cupy, numpy, gpuferry
cuda, context, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
host, device = numpy.zeros(1000, "u1"), cupy.zeros(1000, "u1")
fill = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: (time.sleep(0.3), host.fill(7)) and None)
assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
assert cuda.cuStreamCreate(ctypes.byref(stream), 0) == 0
assert cuda.cuLaunchHostFunc(None, fill, None) == 0
assert cuda.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0
interface = device.__cuda_array_interface__ | dict(stream=stream.value)
gpuferry.staged.copy(types.SimpleNamespace(__cuda_array_interface__=interface), host)
assert (device.get() == 7).all()
""")
