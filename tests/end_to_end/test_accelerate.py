"""gpuferry accelerate, on a fake driver. tests/accelerator has the library's own tests."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from programs import BIN, BUILD, Client, cuda_build, run

gpuferry = Client()
LIBRARY = BUILD / "lib/gpuferry/libgpuferry-accelerator.so"
FAKES = BUILD / "tests/accelerator"
# As Numba finds the driver. `send` checks what arrived.
PRELUDE = """
import ctypes, os, sys
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
def pinned(size):
    address = ctypes.c_void_p()
    assert cuda.cuMemHostAlloc(ctypes.byref(address), ctypes.c_size_t(size), 0) == 0
    return (ctypes.c_char * size).from_address(address.value)
def on_gpu(data):
    device, size = ctypes.c_void_p(), ctypes.c_size_t(len(data))
    assert cuda.cuMemAlloc_v2(ctypes.byref(device), size) == 0
    assert cuda.cuMemcpyHtoD_v2(device, data, size) == 0
    return device, size
def send(data):
    back = pinned(len(data))
    assert cuda.cuMemcpyDtoH_v2(back, *on_gpu(data)) == 0
    assert memoryview(back).cast("B") == memoryview(data).cast("B")
LARGE = os.urandom(5 << 20)
"""


@pytest.fixture
def fake_driver():
    cuda_build()
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("with one CPU, most copies are left to the driver")
    os.environ.update(LD_LIBRARY_PATH=str(FAKES / "plain/driver"), LOCAL_WORLD_SIZE="1")


def accelerate(script, *flags, status=0, **variables):
    words = [*flags, "--", sys.executable, "-c", PRELUDE + script]
    return gpuferry("accelerate", *words, status=status, env=os.environ | variables)


def test_one_line_counts_every_child_even_one_that_is_killed(fake_driver):
    program = [sys.executable, "-c", PRELUDE + "send(LARGE); os.kill(os.getpid(), 9)"]
    done = accelerate(f"import subprocess; subprocess.run({program}); send(LARGE); print('mine')")
    assert done.stdout == "mine\n"
    assert re.fullmatch(r"gpuferry: sped up 2 copies \(10 MiB at [\d.]+ \wB/s\)\n", done.stderr)


def test_details_say_what_was_left_alone(fake_driver):
    done = accelerate("send(LARGE); send(b'small')", "--details")
    rows = [re.split(r"\s{2,}", line.strip())[:3] for line in done.stderr.splitlines()]
    assert done.stdout == "" and rows[-3:] == [
        ["sped up", "copies to the GPU", "1"],
        ["left alone", "smaller than 4 MiB", "2"],
        ["left alone", "already pinned", "1"],
    ]


def test_one_thread_takes_only_a_receive_into_untouched_pages(fake_driver):
    script = """
import mmap
back = (ctypes.c_char * len(LARGE)).from_buffer(mmap.mmap(-1, len(LARGE)))
for _ in range(3):
    assert cuda.cuMemcpyDtoH_v2(back, *on_gpu(LARGE)) == 0 and back.raw == LARGE"""
    done = accelerate(script, "--details", GPUFERRY_STAGED_THREADS="1")
    assert re.search(r"sped up +copies from the GPU +1 ", done.stderr)
    assert re.search(r"left alone +in a process whose share is one CPU +5 ", done.stderr)


@pytest.mark.parametrize(
    ("script", "variables", "reason"),
    [
        ("send(b'small')", {}, "4 MiB"),
        ("send(LARGE)", {"GPUFERRY_ACCELERATE_MIN_BYTES": str(8 << 20)}, "8 MiB"),
        ("send(pinned(5 << 20))", {}, "pinned"),
        ("on_gpu(LARGE)", {"LOCAL_WORLD_SIZE": "9999"}, "one CPU"),
        ("send(LARGE)", {"GPUFERRY_ACCELERATE": "0"}, "GPUFERRY_ACCELERATE"),
    ],
)
def test_it_says_why_nothing_was_sped_up(fake_driver, script, variables, reason):
    (line,) = accelerate(script, **variables).stderr.splitlines()
    assert line.startswith("gpuferry: nothing was sped up: ") and reason in line


def test_it_says_so_if_no_process_used_cuda_or_loaded_the_library():
    assert "no process used CUDA" in gpuferry("accelerate -- true").stderr
    run("gcc", "-static", "-x", "c", "-", "-o", "static", input="int main() { return 0; }")
    assert "did not load the accelerator" in gpuferry("accelerate -- ./static").stderr


@pytest.mark.parametrize("on", ["0", "1"])
def test_one_variable_turns_off_memcpy_alone(fake_driver, on):
    script = "ctypes.memmove(pinned(len(LARGE)), LARGE, len(LARGE)); send(LARGE)"
    line = accelerate(script, GPUFERRY_ACCELERATE_MEMCPY=on).stderr
    assert "1 copy" in line and ("1 memcpy call" in line) == (on == "1")


@pytest.mark.parametrize(("value", "threads"), [("1", True), ("0", False), ("yes", False)])
def test_the_library_works_alone_and_in_silence(fake_driver, value, threads):
    script = PRELUDE + "send(LARGE); print(ctypes.c_size_t(cuda.FakePinnedBytes()).value)"
    variables = {"LD_PRELOAD": str(LIBRARY), "GPUFERRY_ACCELERATE": value}
    done = run(sys.executable, "-c", script, env=os.environ | variables)
    assert done.stderr == "" and (int(done.stdout) > 5 << 20) == threads


def test_quiet_leaves_only_the_program(fake_driver):
    done = accelerate("send(LARGE); print(os.getppid())", "--quiet")
    assert (done.stdout, done.stderr) == (f"{os.getpid()}\n", "")


@pytest.mark.parametrize(
    ("words", "variables", "complaint"),
    [
        ("", {}, "command"),
        ("touch ran", {}, "command"),
        ("-- touch ran", {"GPUFERRY_ACCELERATE": "off"}, "GPUFERRY_ACCELERATE "),
        (
            "-- touch ran",
            {"GPUFERRY_ACCELERATE_MIN_BYTES": "4MiB"},
            "GPUFERRY_ACCELERATE_MIN_BYTES",
        ),
        ("-- touch ran", {"GPUFERRY_STAGED_THREADS": "0"}, "GPUFERRY_STAGED_THREADS"),
    ],
)
def test_bad_input_runs_nothing(words, variables, complaint):
    done = gpuferry(f"accelerate {words}", status=2, env=os.environ | variables)
    assert complaint in done.stderr and not Path("ran").exists()


def test_the_library_needs_only_libc_and_exports_only_what_it_replaces():
    needed = re.findall(r"NEEDED.*\[([a-z-]+)", run("readelf", "-d", LIBRARY).stdout)
    assert set(needed) <= {"libc", "libdl", "libm", "libpthread", "ld-linux-x"}
    names = run("nm", "-Dj", "--defined-only", LIBRARY).stdout.split()
    others = {name for name in names if not name.startswith("cu")}
    assert others == {"dlsym", "memcpy", "memmove", "__asan_default_options"}


def test_a_program_that_probes_for_the_driver_finds_none():
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuMemcpyHtoD_v2'))"
    assert gpuferry("accelerate --", sys.executable, "-c", script).stdout == "False\n"


def test_another_preloaded_library_keeps_its_place_and_its_hooks():
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int getuid() { return ((int (*)())dlsym(RTLD_NEXT, "getuid"))() + 1000; }"""
    run("gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", "other.so", input=source)
    other = str(Path("other.so").resolve())
    script = "import os; print(os.getuid(), os.environ['LD_PRELOAD'])"
    prefix = "verify_asan_link_order=0:" + os.environ.get("ASAN_OPTIONS", "")
    variables = os.environ | {"LD_PRELOAD": other, "ASAN_OPTIONS": prefix}
    done = gpuferry("accelerate --", sys.executable, "-c", script, env=variables)
    assert done.stdout.split() == [str(os.getuid() + 1000), f"{other}:{LIBRARY}"]


@pytest.mark.parametrize("order", ["{other}:{ours}", "{ours}:{other}"])
def test_another_library_that_hooks_dlsym_still_sees_each_copy(fake_driver, order):
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <string.h>
        #include <unistd.h>
        static int (*real)(void*, void*, size_t);
        static int send(void* to, void* from, size_t bytes) {
          return write(1, "seen", 4) == 4 ? real(to, from, bytes) : 1;
        }
        void* dlsym(void* handle, const char* name) {
          void* (*libc)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
          if (strcmp(name, "cuMemcpyHtoD_v2") != 0) return libc(handle, name);
          real = libc(handle, name);
          return send;
        }"""
    run("gcc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", "other.so", input=source)
    preload = order.format(other=Path("other.so").resolve(), ours=LIBRARY)
    script = PRELUDE + "send(LARGE)"
    done = run(sys.executable, "-c", script, env=os.environ | {"LD_PRELOAD": preload})
    assert done.stdout == "seen"


def test_a_program_built_with_asan_still_runs():
    run("gcc", "-fsanitize=address", "-x", "c", "-", "-o", "asan", input="int main() { return 7; }")
    gpuferry("accelerate -- ./asan", status=7)


def test_it_runs_from_the_clients_package_wherever_that_is_put(home):
    run("cmake", "--install", BUILD, "--prefix", "tree", "--component", "client")
    command = ["accelerate", "--", "printenv", "LD_PRELOAD"]
    done = run("tree/bin/gpuferry", *command)
    assert done.stdout.strip() == str(home / "tree/lib/gpuferry" / LIBRARY.name)
    shutil.move("tree", "a tree")
    for _ in range(2):
        link = run("a tree/bin/gpuferry", *command).stdout.strip()
        assert " " not in link and Path(link).samefile(Path("a tree/lib/gpuferry", LIBRARY.name))
    Path("a tree/lib/gpuferry", LIBRARY.name).unlink()
    assert LIBRARY.name in run("a tree/bin/gpuferry", *command, status=2).stderr


@pytest.mark.parametrize(
    ("twin", "arguments", "smallest"),
    [
        ("plain", "2 3000 600000", 1),
        ("tsan", "3 600 300000", 1),
        pytest.param("plain", "1 300 20000000", 4 << 20, marks=pytest.mark.slow),
        pytest.param("plain", "4 40000 50000", 1, marks=pytest.mark.slow),
    ],
)
def test_a_random_program_gives_the_same_bytes(fake_driver, twin, arguments, smallest):
    expected = run(FAKES / "plain/random_program", *arguments.split()).stdout
    os.environ["GPUFERRY_ACCELERATE_MIN_BYTES"] = str(smallest)
    variables = [f"LD_LIBRARY_PATH={FAKES / twin}/driver"]
    if twin == "tsan":
        variables += [f"LD_PRELOAD={FAKES}/libaccelerator_tsan.so"]
        variables += ["TSAN_OPTIONS=halt_on_error=1:handle_segv=0:handle_sigbus=0"]
    program = ["env", *variables, FAKES / twin / "random_program", *arguments.split()]
    done = run(BIN / "gpuferry", "accelerate", "--", *program)
    assert done.stdout == expected and re.match(r"gpuferry: sped up [\d,]+ copies", done.stderr)
