"""gpuferry.staged and its library, on the fake CUDA runtime. tests/real_gpu has the frameworks."""

import ctypes
import itertools
import os
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p
from pathlib import Path

import numpy
import pytest
from fake_gpu import FakeCuda, GpuArray, MappedArray
from programs import BUILD, ROOT, build_cuda_project, cuda_build, run

import gpuferry
from gpuferry import staged

MIB = 1 << 20
DATA = numpy.random.default_rng(0).integers(1, 256, 5 * MIB + 3, numpy.uint8)
PRELUDE = """
import os, numpy, gpuferry, fake_gpu
cuda = fake_gpu.FakeCuda()
x = numpy.ones(1 << 20)
there = cuda.array_like(x)
"""


@pytest.fixture(autouse=True)
def cuda():
    cuda_build()
    fake = FakeCuda()
    staged.release()  # Loads the library now, before a test spoils its variables.
    yield fake
    staged.release()
    fake.cudaSetDevice(0)
    assert fake.fake_violations() == 0


def python(script, status=0):
    os.environ["PYTHONPATH"] = f"{ROOT}/python:{Path(__file__).parent}"
    done = run(sys.executable, "-c", script, status=status)
    return done.stderr if status else done.stdout


def goes_there_and_back(cuda, array):
    there, back = cuda.array_like(array), numpy.zeros_like(array)
    assert staged.copy(there, array) is there and staged.copy(back, there) is back
    return numpy.array_equal(there.view, array) and numpy.array_equal(back, array)


def refusal(destination, source):
    with pytest.raises(gpuferry.InputError) as caught:
        staged.copy(destination, source)
    return caught.value.message


def test_any_size_and_alignment_arrives_and_its_neighbours_stay(cuda):
    choose = random.Random(1)
    for size in [0, 1, MIB // 2 - 1, MIB // 2, *choose.sample(range(5 * MIB - 100), 20)]:
        first = choose.randrange(100)
        part = slice(first, first + size)
        there, back, expected = cuda.zeros_like(DATA), DATA * 0, DATA * 0
        expected[part] = DATA[part]
        staged.copy(back[part], staged.copy(GpuArray(there[part]), DATA[part]))
        assert (there == expected).all() and (back == expected).all()


@pytest.mark.parametrize("dtype", ["?", "u2", "f2", "c16", ">f4", "M8[s]", "U3", "i1,f8"])
def test_any_plain_dtype_in_any_order_of_axes_is_copied(cuda, dtype):
    array = DATA[:24].astype(dtype).reshape(2, 1, 3, 4)
    for axes in itertools.permutations(range(4)):
        assert goes_there_and_back(cuda, array.transpose(axes))
    assert goes_there_and_back(cuda, array[1, 0, 2, 3, ...])


def test_a_read_only_file_is_a_source_and_a_writable_one_a_destination(cuda):
    DATA.tofile("in")
    there = staged.copy(cuda.array_like(DATA), numpy.memmap("in", mode="r"))
    staged.copy(numpy.memmap("out", mode="w+", shape=DATA.shape), there).flush()
    assert Path("out").read_bytes() == DATA.tobytes()
    assert refusal(numpy.memmap("in", mode="r"), there) == "destination is read-only"


def test_arrays_that_do_not_fit_are_refused_by_name_and_nothing_is_written(cuda):
    x = numpy.ones((4, 4), "f4")
    there = cuda.array_like(x)
    for words, source in {
        "destination has shape (4, 4), and source (16,)": x.ravel(),
        "destination has dtype float32, and source int32": x.view("i4"),
        "and source >f4": x.astype(">f4"),
        "source is strided: it has shape (4, 4) and strides (32, 8)": x.repeat(2, 1)[:, ::2],
        "strides (-16, 4)": x[::-1],
        "strides (0, 4)": numpy.broadcast_to(x[0], (4, 4)),
        "destination is in C order, and source in axis order (1, 0)": x.T,
        "source holds Python objects": x.astype(object),
        "source is masked": numpy.ma.masked_equal(x, 1),
        "source is of type list": x.tolist(),
        "source is of type float32": x[0, 0],
        "both on a GPU": cuda.array_like(x),
    }.items():
        assert words in refusal(there, source)
    assert not there.view.any()
    assert "both on the host" in refusal(x.copy(), x)
    assert "destination is strided" in refusal(GpuArray(there.view[:, :2]), x[:, :2].copy())
    read_only = GpuArray(there.view, data=(there.view.ctypes.data, True))
    assert refusal(read_only, x) == "destination is read-only"
    assert refusal(GpuArray(x.copy()), x) == "the device pointer is not to a GPU's memory"
    assert refusal(there, there.view) == "the host pointer is to a GPU's memory"


@pytest.mark.parametrize("size", [100, MIB])
@pytest.mark.parametrize("kind", ["default", "independent", "blocking, after the default"])
def test_a_copy_follows_the_work_on_the_arrays_stream(cuda, size, kind):
    stream = c_void_p() if kind == "default" else cuda.stream(blocking=kind != "independent")
    earlier = stream if kind == "independent" else c_void_p()
    there = cuda.array_like(DATA[:size], stream=stream.value)
    cuda.fill(there.view, 7, earlier)
    assert not there.view.any() and (staged.copy(DATA[:size] * 0, there) == 7).all()
    cuda.fill(there.view, 8, earlier)
    staged.copy(there, DATA[:size])
    cuda.cudaDeviceSynchronize()
    assert (there.view == DATA[:size]).all()


@pytest.mark.parametrize("size", [100, MIB])
def test_a_send_follows_a_host_function_that_fills_its_source(cuda, size):
    source, stream = numpy.zeros(size, "u1"), cuda.stream()
    fill = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: source.fill(7))
    cuda.cudaLaunchHostFunc(stream, fill, None)
    assert (staged.copy(cuda.array_like(source, stream=stream.value), source).view == 7).all()


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("default", [True, False])
def test_a_copy_follows_the_stream_of_a_mapped_host_array_too(cuda, whole, default):
    there = cuda.array_like(DATA, stream=cuda.stream().value)
    cuda.cudaSetDevice(1)
    stream = c_void_p() if default else cuda.stream()
    mapped = cuda.zeros_like(DATA, allocate="cudaHostAlloc").view(MappedArray)
    mapped.stream = stream.value
    host = mapped if whole else mapped[:]
    cuda.fill(mapped, 7, stream)
    assert (staged.copy(there, host).view == 7).all()
    cuda.fill(mapped, 8, stream)
    staged.copy(host, there)
    cuda.cudaDeviceSynchronize()
    assert (mapped == 7).all()


def test_threads_copy_on_each_gpu_within_the_bound_and_keep_their_device(cuda):
    objects, pinned = cuda.fake_live_objects(), cuda.fake_pinned_bytes()

    def round_trip(number):
        data = DATA[number : number + MIB]
        cuda.cudaSetDevice(number % 3)
        there = cuda.array_like(data)
        cuda.cudaSetDevice(number % 2)
        right = (staged.copy(data * 0, staged.copy(there, data)) == data).all()
        cuda.cudaFree(c_void_p(there.view.ctypes.data))
        return right and cuda.current_device() == number % 2

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trip, range(48)))
    threads = min(16, len(os.sched_getaffinity(0)))
    assert cuda.fake_pinned_bytes() - pinned == 3 * (threads * 4 * MIB + 1)
    staged.release()
    assert cuda.fake_live_objects() == objects


def test_small_and_pinned_arrays_need_no_buffers(cuda):
    source = cuda.zeros_like(DATA, allocate="cudaHostAlloc")
    source[:] = DATA
    pinned = cuda.fake_pinned_bytes()
    assert (staged.copy(cuda.array_like(DATA), source).view == DATA).all()
    assert goes_there_and_back(cuda, DATA[:1000]) and cuda.fake_pinned_bytes() == pinned


def test_memory_that_cannot_be_pinned_is_named_and_the_next_copy_works(cuda):
    there = cuda.array_like(DATA)
    for nth in range(1, 7):
        staged.release()
        cuda.fake_fail_creation(nth)
        with pytest.raises(gpuferry.CopyError, match="CUDA cannot .+: the fake runtime refused"):
            staged.copy(there, DATA)
        assert goes_there_and_back(cuda, DATA)


def test_it_goes_on_after_the_program_resets_its_context(cuda):
    assert goes_there_and_back(cuda, DATA)
    cuda.fake_destroy_contexts()
    assert goes_there_and_back(cuda, DATA)
    cuda.fake_destroy_contexts()


def test_python_runs_while_a_copy_waits():
    script = """
import threading
(started, start), (ending, end) = os.pipe(), os.pipe()
cuda.fake_hold(None, start, ending)
threading.Thread(target=lambda: os.read(started, 1) and os.write(end, b"x")).start()
print(gpuferry.staged.copy(there, x).view.all())
"""
    assert python(PRELUDE + script) == "True\n"


@pytest.mark.parametrize(
    ("parent", "child"),
    [("gpuferry.staged.copy(there, x)", "was forked"), ("cuda.cuInit(0)", "'spawn'"), ("", "True")],
)
def test_a_child_copies_only_if_it_was_forked_before_cuda_started(parent, child):
    script = f"""
{parent}
if os.fork() == 0:
    try:
        print(gpuferry.staged.copy(there, x).view.all())
    except gpuferry.CopyError as error:
        print(error)
    raise SystemExit
assert os.wait()[1] == 0 and gpuferry.staged.copy(there, x).view.all()
"""
    assert child in python(PRELUDE + script)


def test_a_variable_lowers_the_threads_and_the_pinned_memory():
    script = PRELUDE + "gpuferry.staged.copy(there, x); print(cuda.fake_pinned_bytes() >> 20)"
    os.environ["GPUFERRY_STAGED_THREADS"] = "1"
    assert python(script) == "4\n"
    for wrong in ("0", "17", "-1", "2x"):
        os.environ["GPUFERRY_STAGED_THREADS"] = wrong
        assert "InputError: GPUFERRY_STAGED_THREADS must be" in python(script, status=1)


def test_the_library_is_found_beside_the_daemon_or_its_absence_is_explained(home):
    script = "import gpuferry; gpuferry.staged.release()"
    fake = os.environ["GPUFERRY_STAGED_LIBRARY"]
    for wrong in ("absent.so", BUILD / "tests/libfake_nvml.so"):
        os.environ["GPUFERRY_STAGED_LIBRARY"] = str(wrong)
        said = python(script, status=1)
        assert "CopyError: cannot load the staged copier" in said and str(wrong) in said
    del os.environ["GPUFERRY_STAGED_LIBRARY"]
    for folder in ("links", "tree/bin", "tree/lib"):
        Path(folder).mkdir(parents=True)
    Path("tree/bin/gpuferryd").touch(0o755)
    Path("links/gpuferryd").symlink_to(home / "tree/bin/gpuferryd")
    shutil.copy(fake, "tree/lib/libgpuferry_staged.so.1")
    os.environ["PATH"] = str(home / "links")
    assert python(script) == ""


def test_c_and_cpp_programs_find_the_installed_library_which_exports_only_its_own_names(home):
    run(cuda_build()["CMAKE_COMMAND"], "--install", BUILD, "--component=daemon", "--prefix=first")
    prefix = Path("first").rename(home / "with space")
    project = Path(__file__).parent / "staged_user"
    build_cuda_project(project, "app", f"-DCMAKE_PREFIX_PATH={prefix}")
    # With a GPU they copy, and without one they get as far as the driver.
    for program in ("app/in_c", "app/in_cpp"):
        said = run(program, status=None).stdout
        assert said == "copied\n" or "driver" in said or "no CUDA-capable" in said
    names = run("nm", "-DC", "--defined-only", prefix / "lib/libgpuferry_staged.so").stdout
    assert all("gpuferry" in name.lower() for name in names.splitlines()), names
