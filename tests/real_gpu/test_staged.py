"""gpuferry.staged, with the real frameworks. Each test is skipped without its framework.

The test_staged files have to sort last: their CUDA context makes the GPU busy for any daemon.
"""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_real_gpu import BIN, HERE, UUID

pytestmark = pytest.mark.skipif(not UUID, reason="needs a GPU")
numpy = pytest.importorskip("numpy")
gpuferry = pytest.importorskip("gpuferry")
copy = gpuferry.staged.copy

COUNT = (8 << 20) + 3
# About a third of a second.
CYCLES = 600_000_000


@pytest.fixture(autouse=True)
def daemon_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def python(script, **variables):
    path = os.pathsep.join([str(HERE.parents[1] / "python"), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": path} | variables,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "uint8", "bool", "complex64", "int64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (1000,), (COUNT,)])
def test_a_tensor_goes_there_and_back(torch, dtype, shape):
    x = torch.randint(-1, 2, shape).to(getattr(torch, dtype))
    there = copy(torch.ones_like(x, device="cuda"), x)
    assert torch.equal(there.cpu(), x) and torch.equal(copy(torch.ones_like(x), there), x)


def test_pinned_channels_last_and_inference_tensors_are_copied(torch):
    x = torch.randn(8, 3, 300, 300).to(memory_format=torch.channels_last)
    for source in (x, x.pin_memory(), x[2:]):
        with torch.inference_mode():
            there = copy(torch.zeros_like(source, device="cuda"), source)
        assert torch.equal(there.cpu(), source)
        assert torch.equal(copy(torch.zeros_like(source, pin_memory=True), there), source)


def test_tensors_that_are_more_than_their_bytes_are_refused(torch):
    x, there = torch.ones(4, 4), torch.zeros(4, 4, device="cuda")
    for words, source in {
        "source is strided": torch.ones(4, 8)[:, ::2],
        "strides \\(0, 1\\)": torch.ones(4).expand(4, 4),
        "source in axis order \\(1, 0\\)": x.T,
        "dtype float32, and source float64": x.double(),
        "source is a sparse": x.to_sparse(),
        "source requires grad": x.clone().requires_grad_(),
        "source is on the device 'meta'": x.to("meta"),
        "source is a conjugated": x.cfloat().conj(),
        "both on a GPU": x.cuda(),
    }.items():
        with pytest.raises(gpuferry.InputError, match=words):
            copy(there, source)
    assert not there.any()


def test_autograd_notices_an_overwritten_tensor(torch):
    batch = torch.ones(4, device="cuda")
    loss = (torch.ones_like(batch, requires_grad=True) * batch).sum()
    copy(batch, torch.zeros(4))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("count", [1000, COUNT])
@pytest.mark.parametrize("side", [False, True])
def test_it_follows_pytorchs_current_stream(torch, side, count):
    x = torch.zeros(count, device="cuda")
    copy(torch.empty(count), x.fill_(0))
    with torch.cuda.stream(torch.cuda.Stream() if side else None):
        torch.cuda._sleep(CYCLES)
        assert copy(torch.zeros(count), x.fill_(1)).eq(1).all()
        torch.cuda._sleep(CYCLES)
        copy(x.fill_(2), torch.full([count], 3.0))
        assert x.eq(3).all()


def test_it_follows_cupys_current_stream(cupy):
    late = cupy.ElementwiseKernel(
        "",
        "float32 x",
        f"for (auto t = clock64(); i == 0 && clock64() < t + {CYCLES};); x = 7",
        "late",
    )
    data = numpy.random.default_rng(0).random(COUNT, numpy.float32)
    x = copy(cupy.empty(COUNT, cupy.float32), data)
    assert (x.get() == data).all()
    with cupy.cuda.Stream(non_blocking=True):
        assert (copy(data, late(x)) == 7).all()


def test_it_follows_numbas_kernels_on_any_of_its_streams():
    cuda = pytest.importorskip("numba.cuda")

    @cuda.jit
    def count_up(x):
        for _ in range(10_000_000):
            cuda.atomic.add(x, 0, 1)

    data = numpy.arange(COUNT, dtype=numpy.int32)
    x = copy(cuda.device_array_like(data), data)
    assert (x.copy_to_host() == data).all()
    for steps, stream in enumerate((0, cuda.stream()), 1):
        count_up[1, 1, stream](x)
        assert copy(data, x)[0] == steps * 10_000_000


def test_a_jax_array_is_read_once_it_is_ready():
    pytest.importorskip("jax")
    script = """
import gpuferry, jax, numpy
slow = jax.jit(lambda a: jax.lax.fori_loop(0, 1000, lambda i, x: x @ a, a) + 1)
for sign in (1, -1):
    result = slow(sign * jax.numpy.eye(4096))
    assert (gpuferry.staged.copy(numpy.zeros(result.shape, "f4"), result) == result).all()
"""
    python(script, XLA_PYTHON_CLIENT_PREALLOCATE="false")


def test_a_script_that_has_used_the_gpu_checks_it_only_if_it_insists(torch, tmp_path):
    torch.zeros(1, device="cuda")
    with gpuferry.connect(local=True, data_dir=tmp_path) as host:
        with pytest.raises(gpuferry.BusyError):
            host.check(gpu=0, when_busy="skip")
        run = host.check(gpu=0, when_busy="run")
    assert run.verdict in ("pass", "warn") and not run.simulated


def test_frameworks_mix(torch, cupy):
    data = numpy.asfortranarray(numpy.random.default_rng(0).random((1000, 700)))
    tensor = copy(torch.empty(700, 1000, dtype=torch.float64, device="cuda").T, data)
    array = copy(cupy.empty(data.shape, order="F"), tensor.cpu())
    assert (copy(numpy.zeros_like(data), array) == data).all()


def test_a_waiting_thread_holds_up_no_other(torch):
    slow, quick = torch.cuda.Stream(), torch.cuda.Stream()
    x, started = torch.ones(COUNT, device="cuda"), threading.Event()
    copy(torch.empty(COUNT), x)

    def wait():
        with torch.cuda.stream(slow):
            torch.cuda._sleep(10 * CYCLES)
            started.set()
            return copy(torch.zeros(COUNT), x)

    with ThreadPoolExecutor() as pool, torch.cuda.stream(quick):
        waiting = pool.submit(wait)
        started.wait()
        assert all(copy(torch.zeros(COUNT), x).all() for _ in range(5))
        assert not slow.query() and waiting.result().all()


def test_many_threads_copy_at_once(torch):
    def round_trips(number):
        x = torch.arange(COUNT // number) + number
        return all(
            torch.equal(copy(torch.zeros_like(x), copy(torch.zeros_like(x, device="cuda"), x)), x)
            for _ in range(10)
        )

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trips, range(1, 17)))


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorchs_other_allocators_work(torch, allocator):
    script = """
import torch, gpuferry
x = torch.randn(30_000_000)
there = gpuferry.staged.copy(torch.empty_like(x, device="cuda"), x)
assert torch.equal(there.cpu(), x) and torch.equal(gpuferry.staged.copy(x * 0, there), x)
"""
    python(script, PYTORCH_CUDA_ALLOC_CONF=allocator)


@pytest.mark.parametrize("copied", [False, True])
def test_a_forked_child_gets_an_error_that_says_so(torch, copied):
    script = f"""
import os, torch, gpuferry
x, there = torch.ones({COUNT}), torch.zeros({COUNT}, device="cuda")
if {copied}:
    gpuferry.staged.copy(there, x)
if os.fork() == 0:
    try:
        gpuferry.staged.copy(there, x)
    except gpuferry.CopyError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
assert gpuferry.staged.copy(there, x).all()
"""
    assert "was forked" in python(script)


def test_it_goes_on_after_the_program_resets_its_context():
    python(f"""
import ctypes, types, numpy, gpuferry
cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
for turn in range(3):
    data = numpy.arange({COUNT}) + turn
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(data.nbytes)) == 0
    interface = data.__array_interface__ | dict(data=(address.value, False))
    x = gpuferry.staged.copy(types.SimpleNamespace(__cuda_array_interface__=interface), data)
    assert cuda.cuCtxSetCurrent(None) == 0
    assert (gpuferry.staged.copy(data * 0, x) == data).all()
    assert cuda.cuCtxGetCurrent(ctypes.byref(context)) == 0 and context.value is None
    assert cuda.cuDevicePrimaryCtxReset_v2(0) == 0
gpuferry.staged.release()
""")
