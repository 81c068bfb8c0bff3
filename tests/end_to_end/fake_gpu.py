"""Arrays on the fake CUDA runtime, which runs work only when something waits for it."""

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy
from programs import BUILD


class FakeCuda(ctypes.CDLL):
    """Making one also has gpuferry.staged use it."""

    def __init__(self):
        os.environ["GPUFERRY_STAGED_LIBRARY"] = path = str(BUILD / "tests/libfake_staged.so")
        super().__init__(path)
        self.fake_pinned_bytes.restype = c_size_t

    def current_device(self):
        device = c_int()
        self.cudaGetDevice(byref(device))
        return device.value

    def stream(self, blocking=False):
        """A blocking one is ordered with the default stream."""
        stream = c_void_p()
        assert self.cudaStreamCreateWithFlags(byref(stream), 0 if blocking else 1) == 0
        return stream

    def fill(self, view, value, stream):
        self.cudaMemsetAsync(c_void_p(view.ctypes.data), value, c_size_t(view.nbytes), stream)

    def zeros_like(self, array, allocate="cudaMalloc"):
        """A NumPy view of new memory, which here the CPU can read."""
        address, size = c_void_p(), max(array.nbytes, 1)
        assert getattr(self, allocate)(byref(address), c_size_t(size), 0) == 0
        ctypes.memset(address, 0, size)
        memory = (ctypes.c_char * size).from_address(address.value)
        strides = numpy.empty_like(array).strides
        return numpy.ndarray(array.shape, array.dtype, memory, strides=strides)

    def array_like(self, array, **interface):
        return GpuArray(self.zeros_like(array), **interface)


class GpuArray:
    def __init__(self, view, **interface):
        self.view, self.dtype = view, view.dtype
        self.__cuda_array_interface__ = view.__array_interface__ | interface


class MappedArray(numpy.ndarray):
    """As Numba's: it has both interfaces, and a view of it has only NumPy's."""

    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__ | {"stream": self.stream}
