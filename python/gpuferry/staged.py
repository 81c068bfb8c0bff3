"""Copies arrays between pageable memory and a GPU, several times faster than the frameworks do.

batch = gpuferry.staged.copy(torch.empty_like(x, device="cuda"), x)
out = gpuferry.staged.copy(torch.empty_like(result, device="cpu"), result)
"""

from typing import TypeVar

from ._arrays import array_of, check_alike
from ._errors import InputError
from ._staged_library import call, load

__all__ = ["copy", "release"]

_Destination = TypeVar("_Destination")


def copy(destination: _Destination, source: object) -> _Destination:
    """Copies `source` into `destination`, and returns that once the data has arrived.

    One is on the host and the other on a GPU, and each can be a PyTorch, CuPy, Numba or NumPy
    array. They need the same shape, dtype and layout, with no gaps. The copy begins when the work
    on each array's stream has ended. Other threads run meanwhile, and can also copy.

    Raises:
        InputError: The arrays are not such a pair. Nothing has been written.
        CopyError: The library is missing, this process was forked, or CUDA failed.
    """
    # First, since in a forked child the frameworks fail too, and less clearly.
    library = load()
    to, origin = array_of(destination, "destination"), array_of(source, "source")
    if to.on_gpu == origin.on_gpu:
        raise InputError(
            f"destination and source are both on {'a GPU' if to.on_gpu else 'the host'}",
            "this copies between the two; use the framework's own copy",
        )
    if to.read_only:
        raise InputError("destination is read-only")
    check_alike(to, origin)
    gpu, host = (to, origin) if to.on_gpu else (origin, to)
    if host.stream is not None and host.size:
        call(library, "wait", host.address, host.stream)
    direction = "to_device" if to.on_gpu else "to_host"
    call(library, direction, to.address, origin.address, to.size, gpu.stream or 0)
    to.note_write()
    return destination


def release() -> None:
    """Ends the copier's threads and frees its pinned memory, until the next large copy."""
    call(load(), "release")
