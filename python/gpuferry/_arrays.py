"""Where an array's bytes are, and how they lie, whichever framework it is from."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._errors import InputError

_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


class Array(NamedTuple):
    address: int
    size: int
    shape: tuple[int, ...]
    dtype: str
    # Its axes that are longer than 1, from the outermost in memory. None for C's order.
    axes: tuple[int, ...] | None
    on_gpu: bool
    # The handle of the stream that a copy has to follow. None for a host array that has none.
    stream: int | None
    read_only: bool = False
    note_write: Callable[[], object] = lambda: None


def array_of(array: Any, role: str) -> Array:
    # A framework that nobody has imported has no arrays.
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return _from_tensor(torch, array, role)
    # Numba's mapped and managed arrays have both interfaces, and count as the host's.
    if interface := getattr(array, "__array_interface__", None):
        return _from_interface(array, interface, role, on_gpu=False)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _from_interface(array, interface, role, on_gpu=True)
    raise _not_an_array(array, role)


def check_alike(destination: Array, source: Array) -> None:
    if destination.shape != source.shape:
        raise InputError(f"destination has shape {destination.shape}, and source {source.shape}")
    if destination.dtype != source.dtype:
        raise InputError(
            f"destination has dtype {destination.dtype}, and source {source.dtype}",
            "this copies bytes; convert on the GPU, before or after",
        )
    if destination.axes != source.axes:
        raise InputError(
            f"destination is in {_order(destination)}, and source in {_order(source)}",
            "make the destination with empty_like, or the source contiguous",
        )


def _order(array: Array) -> str:
    return "C order" if array.axes is None else f"axis order {array.axes}"


def _not_an_array(array: object, role: str) -> InputError:
    return InputError(
        f"{role} is of type {type(array).__name__}, and not a PyTorch, CuPy, Numba or NumPy array",
        "numpy.asarray or numpy.frombuffer makes one",
    )


def _axes(
    shape: tuple[int, ...], strides: Sequence[int], item_stride: int, role: str
) -> tuple[int, ...] | None:
    if 0 in shape:
        return None
    in_c_order = [axis for axis, length in enumerate(shape) if length > 1]
    axes = sorted(in_c_order, key=lambda axis: -strides[axis])
    expected = item_stride
    for axis in reversed(axes):
        if strides[axis] != expected:
            raise InputError(
                f"{role} is strided: it has shape {shape} and strides {tuple(strides)}",
                "use a contiguous array, as from .contiguous() or ascontiguousarray()",
            )
        expected *= shape[axis]
    return None if axes == in_c_order else tuple(axes)


def _from_tensor(torch: Any, tensor: Any, role: str) -> Array:
    on_gpu = tensor.is_cuda
    if not on_gpu and not tensor.is_cpu:
        raise InputError(f"{role} is on the device '{tensor.device}'")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise InputError(f"{role} is a sparse, quantized or nested tensor")
    if tensor.is_conj() or tensor.is_neg():
        raise InputError(f"{role} is a conjugated or negated view", "use .clone()")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise InputError(
            f"{role} requires grad, and autograd cannot follow this copy",
            "use .detach() or torch.no_grad()",
        )
    shape = tuple(tensor.shape)
    return Array(
        tensor.data_ptr(),
        tensor.numel() * tensor.element_size(),
        shape,
        str(tensor.dtype).removeprefix("torch."),
        None if tensor.is_contiguous() else _axes(shape, tensor.stride(), 1, role),
        on_gpu,
        torch.cuda.current_stream(tensor.get_device()).cuda_stream if on_gpu else None,
        note_write=lambda: _note_write(torch, tensor),
    )


def _note_write(torch: Any, tensor: Any) -> None:
    """So that backward() fails, in place of giving a wrong gradient, if it needs the old values."""
    if not tensor.is_inference() and hasattr(torch.autograd.graph, "increment_version"):
        torch.autograd.graph.increment_version(tensor)


def _from_interface(array: Any, interface: dict[str, Any], role: str, on_gpu: bool) -> Array:
    # An image's interface holds its bytes, and a NumPy scalar's points into a temporary array.
    if not isinstance(interface.get("data"), tuple) or "__ref" in interface:
        raise _not_an_array(array, role)
    if interface.get("mask") is not None or type(array).__name__ == "MaskedArray":
        raise InputError(f"{role} is masked")
    byte_order, kind, digits = (typestr := interface["typestr"])[0], typestr[1], typestr[2:]
    if byte_order != ">" and (kind in _KINDS or kind == "b"):
        item_size = int(digits)
        dtype = "bool" if kind == "b" else f"{_KINDS[kind]}{8 * item_size}"
    elif array.dtype.hasobject:
        raise InputError(f"{role} holds Python objects")
    else:
        item_size, dtype = array.dtype.itemsize, str(array.dtype)
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    address, read_only = interface["data"]
    return Array(
        address or 0,
        math.prod(shape) * item_size,
        shape,
        dtype,
        None if strides is None else _axes(shape, strides, item_size, role),
        on_gpu,
        _stream_to_follow(array, interface) if on_gpu else _stream_of_host_array(array),
        read_only,
    )


def _stream_of_host_array(array: Any) -> int | None:
    """Kernels use mapped and managed arrays. A view of one has the interface only in its base."""
    while array is not None:
        if interface := getattr(array, "__cuda_array_interface__", None):
            return _stream_to_follow(array, interface)
        array = getattr(array, "base", None)
    return None


def _stream_to_follow(array: Any, interface: dict[str, Any]) -> int:
    # JAX's interface names no stream, though the array may be far from ready.
    if hasattr(array, "block_until_ready"):
        array.block_until_ready()
    cupy = sys.modules.get("cupy")
    if not (cupy and isinstance(array, cupy.ndarray)):
        return int(interface.get("stream") or 0)
    # Its interface names the current device's stream, which need not be the array's.
    with array.device:
        return int(cupy.cuda.get_current_stream().ptr)
