"""The programs that `gpuferry code` writes get the right result, and notice a wrong one."""

import json
import shutil
import subprocess

import pytest
from test_real_gpu import BIN, UUID, gpuferry  # noqa: F401

pytestmark = pytest.mark.skipif(not UUID or not shutil.which("nvcc"), reason="needs a GPU and nvcc")
STAGED = [f"-I{BIN}/../include/gpuferry/staged", f"-L{BIN}/../lib", "-lgpuferry_staged"]


def outcome(folder, run, strategy, change=lambda code: code):
    saved = {key: value for key, value in run.items() if key not in ("status", "stderr")}
    (folder / "run.json").write_text(json.dumps(saved))
    words = [BIN / "gpuferry", "code", folder / "run.json", "--strategy", strategy]
    (folder / "program.cu").write_text(change(subprocess.check_output(words, text=True)))
    more = [*STAGED, f"-Xlinker=-rpath={BIN}/../lib"] if strategy == "staged" else []
    compiler = ["nvcc", "-O2", "-std=c++17", "-arch=native", "program.cu", *more]
    subprocess.run(compiler, cwd=folder, check=True)
    return subprocess.run(folder / "a.out", capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ("pageable", "run overlap --workload add --dtype int64 --sizes 8008 --jobs 1"),
        ("staged", "run overlap --workload add --sizes 3000004 --jobs 3"),
        ("pinned", "run overlap --workload heat --shape 70x33"),
        ("mapped", "advise --in 1000004 --out 404 --kernel 1ms --reads 2"),
        ("mapped", "advise --in 0 --out 1MB --kernel 1ms"),
        ("managed", "run overlap --workload polar --dtype float64 --sizes 80008"),
        ("streams", "run overlap --chunks 7 --kernel 1ms --sizes 4000004 --memory pageable"),
        ("streams-by-phase", "run overlap --workload hypot --streams 3"),
        ("default-stream", "run overlap --dtype int32 --shape 33x170"),
        ("lanes", "run overlap --workload polar --jobs 9 --streams 2"),
        ("graph", "run overlap --shape 170x33 --jobs 7"),
    ],
)
def test_the_result_is_right(gpuferry, tmp_path, strategy, words):  # noqa: F811
    if strategy == "staged" and not (BIN / "../include").exists():
        pytest.skip("needs the tarball's headers")
    done = outcome(tmp_path, gpuferry(f"{words} --min-samples 1 --case-time 0"), strategy)
    assert done.returncode == 0 and float(done.stdout.split()[0]) > 0, done.stderr


@pytest.mark.parametrize("workload", ["add", "matmul", "heat", "synthetic"])
def test_a_chunk_that_is_not_sent_whole_is_noticed(gpuferry, tmp_path, workload):  # noqa: F811
    def spoil(code):
        return code.replace("n * sizeof(T), cudaMemcpyH", "(n - 1) * sizeof(T), cudaMemcpyH")

    run = gpuferry(f"run overlap --workload {workload} --strategy streams --min-samples 1")
    assert outcome(tmp_path, run, "streams", spoil).returncode == 1
