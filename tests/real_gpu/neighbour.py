"""Another program on the host: neighbour.py idle|copy|memory [DELAY]. It prints a line when ready.

It calls the driver directly, so it needs nothing installed.
"""

import ctypes
import sys
import time

SIZE = 256 << 20


def load_memory():
    source, target = bytearray(b"x") * SIZE, bytearray(SIZE)
    print("ready", flush=True)
    while True:
        target[:] = source


def use_gpu(copy, delay):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, host, device = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
    size = ctypes.c_size_t(SIZE)
    if delay is not None:
        print("ready", flush=True)
        time.sleep(delay)
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAllocHost_v2(ctypes.byref(host), size) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(device), size) == 0
    print("ready", flush=True)
    while copy:
        assert cuda.cuMemcpyHtoD_v2(device, host, size) == 0
        assert cuda.cuMemcpyDtoH_v2(host, device, size) == 0
    time.sleep(3600)


if sys.argv[1] == "memory":
    load_memory()
use_gpu(sys.argv[1] == "copy", float(sys.argv[2]) if sys.argv[2:] else None)
