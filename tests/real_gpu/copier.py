"""copier.py SECONDS: sends 64 MiB of pageable memory to the GPU and back, again and again."""

import ctypes
import sys
import time

BYTES = 64 << 20
cuda = ctypes.CDLL("libcuda.so.1")
context, device = ctypes.c_void_p(), ctypes.c_uint64()
size = ctypes.c_size_t(BYTES)
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(device), size) == 0
inputs = [bytes([n]) * BYTES for n in (1, 2, 3)]
output = ctypes.create_string_buffer(BYTES)
steps, end = 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    steps += 1
    assert cuda.cuMemcpyHtoD_v2(device, inputs[steps % 3], size) == 0
    assert cuda.cuMemcpyDtoH_v2(output, device, size) == 0
assert output.raw == inputs[steps % 3]
print(steps, file=sys.stderr)
