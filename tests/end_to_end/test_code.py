"""The winning strategy's code: a sketch with --details, and a program from `gpuferry code`.

tests/real_gpu runs the programs.
"""

import json

import pytest
from golden import assert_golden
from programs import ROOT, Client, cuda_build, finding, run

CLASSIC = "run overlap --chunks 1..16 --kernel 3ms"


def test_details_shows_the_lines_that_the_program_runs(daemon):
    client = daemon("h100").client
    assert "cudaMemcpyAsync(" not in client("run matmul-overlap").stdout
    sketch = finding(client.json("runs show last"), "code")["sketch"].splitlines()
    details, program = (client(words).stdout for words in ("runs show last --details", "code"))
    calls = [line.strip() for line in sketch if "Async" in line or "<<<" in line]
    assert len(calls) == 4
    assert all(line in details and line in program for line in calls)


def test_the_program_has_the_advised_setting_or_the_named_strategys_best(daemon):
    client = daemon("h100").client
    client(f"{CLASSIC} --strategy streams,lanes")
    assert_golden("program", client("code --strategy lanes").stdout.partition("\n")[2])
    assert "kChunks = 1;" in client("code --strategy pinned").stdout
    tuned = finding(client.json("run overlap --workload add --sizes 8MiB --tune"), "tuned")
    assert f"kChunks = {tuned['subject']['jobs']};" in client("code").stdout


def test_each_gpu_has_the_program_that_its_finding_names(daemon):
    client = daemon("h100,gpus=2,slow=1,slow-scale=0.05").client
    found = client.json("run overlap --chunks 1..64 --kernel 3ms --sizes 8MiB --gpu all")[
        "findings"
    ]
    chunks = {f["gpu"]: f["subject"]["jobs"] for f in found if f["code"] == "code"}
    assert chunks[0] != chunks[1]
    for gpu, count in chunks.items():
        assert f"kChunks = {count};" in client(f"code --gpu {gpu}").stdout
    assert "GPU 2" in client("code --gpu 2", status=2).stderr


def test_a_job_with_no_output_is_not_called_right(daemon):
    client = daemon("h100").client
    advice = finding(client.json("advise --in 100MB --out 0 --kernel 5ms --repeats 99"), "advice")
    assert "cudaHostRegister(in" in advice["sketch"] and "(out" not in advice["sketch"]
    assert "is right" not in client("code").stdout


def test_what_has_no_program_says_why(daemon):
    client = daemon("h100").client
    for words, asked, cause in (
        ("check", "", "only overlap and advise"),
        (CLASSIC, "--strategy graph", "--strategy takes pageable, pinned or streams"),
        (CLASSIC, "--strategy nosuch", "--strategy: 'nosuch'"),
        ("advise --in 100MB --out 1kB --kernel 9ms --no-split --loop --reads 9", "", "sketch"),
    ):
        client(words)
        refusal = client(f"code {asked}", status=2)
        assert cause in refusal.stderr and refusal.stdout == ""


def test_a_saved_runs_text_stays_in_its_comment(daemon, home):
    saved = daemon("h100").client.json(CLASSIC)
    saved["simulated"] = False
    saved["id"] = saved["environment"]["devices"][0]["name"] = "x\\\n#error injected\\"
    (home / "run.json").write_text(json.dumps(saved))
    lines = [line for line in Client()("code run.json").stdout.splitlines() if "injected" in line]
    assert len(lines) == 2
    assert all(line.startswith("//") and not line.endswith("\\") for line in lines)


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ("streams", CLASSIC),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in (
                ("pageable", CLASSIC),
                ("staged", "run overlap --workload add --dtype int64"),
                ("pinned", "run overlap --workload heat --shape 70x33"),
                ("mapped", "advise --in 1MB --out 0 --kernel 1ms --reads 2"),
                ("managed", "run overlap --workload polar --dtype float64"),
                ("streams-by-phase", "run overlap --workload hypot --memory pageable"),
                ("default-stream", "run overlap --dtype int32"),
                ("lanes", "run overlap --chunks 7 --kernel 1ms --strategy lanes"),
                ("graph", "run matmul-overlap"),
            )
        ),
    ],
)
def test_the_program_compiles(home, strategy, words):
    cache = cuda_build()
    client = Client("--simulate=h100")
    client(words)
    (home / "program.cu").write_text(client("code --strategy", strategy).stdout)
    host = [f"-ccbin={cache[name]}" for name in ["CMAKE_CUDA_HOST_COMPILER"] if name in cache]
    output = ["-c", f"-I{ROOT}/kernels/staged"] if strategy == "staged" else []
    run(cache["CMAKE_CUDA_COMPILER"], *host, "-std=c++17", *output, "program.cu")
