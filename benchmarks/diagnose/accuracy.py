"""Sets what `diagnose` predicts against the really fixed programs. It needs an idle GPU.

accuracy.py --bin build/bin --cuda-program ./in_cuda --out FOLDER [NAME...]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FILES = {
    "in_pytorch.py": "train infer denoise load embed features decode solve",
    "in_cupy.py": "spectrum",
    "in_numba.py": "iterate",
    "in_jax.py": "score",
    "in_cuda.cu": "blur",
}
TOLERANCE = 0.10
ANSWER_SECONDS = 15
# Here the host's own time is most of a step.
ONLY_RANKED = {"features", "decode"}


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def diagnose(client: Path, program: list[object], name: str, out: Path) -> tuple[Any, float]:
    """The run, and the seconds from its trace to its answer."""
    trace = out / f"{name}.json.gz"
    output(client, "diagnose", "--offline", "--save", trace, "--", *program, "run", name, 0.7)
    start = time.monotonic()
    text = output(client, "--local", "--format=json", "diagnose", trace)
    (out / f"{name}.run.json").write_text(text)
    return json.loads(text), time.monotonic() - start


def predictions(run: Any) -> dict[str, float]:
    profile = run["spec"]["replay"]["profile"]
    rest, steps = profile.get("rest_seconds", 0), profile.get("steps", 1)
    return {
        m["fix"].removeprefix("FIX_").lower(): (m["median_seconds"] + rest) / steps
        for m in run["measurements"]
        if "fix" in m and not m.get("profiled") and not m.get("outside_loop")
    }


def really(client: Path, program: list[object], name: str, fixes: list[str]) -> dict[str, float]:
    edits = ",".join(fix for fix in fixes if fix != "accelerate")
    real: dict[str, float] = json.loads(output(*program, "time", f"{name}:{edits}"))[name]
    if "accelerate" in fixes:
        text = output(client, "accelerate", "--quiet", "--", *program, "time", f"{name}:none")
        real["accelerate"] = json.loads(text)[name]["none"]
    return real


def report(name: str, run: Any, seconds: float, real: dict[str, float]) -> bool:
    predicted = predictions(run)
    errors = {fix: predicted[fix] / real[fix] - 1 for fix in real}
    cells = [f"{f} {real[f] * 1e3:.3g}/{predicted[f] * 1e3:.3g} {errors[f]:+.0%}" for f in real]
    offered = [f["subject"]["fix"] for f in run["findings"] if f["code"] in ("fix", "other_fix")]
    met = (
        seconds < ANSWER_SECONDS
        and all(real[fix] < real["none"] for fix in offered)
        and (name in ONLY_RANKED or all(abs(error) <= TOLERANCE for error in errors.values()))
    )
    print(f"{'met ' if met else 'MISS'} {name}, in {seconds:.1f} s: {'; '.join(cells)}")
    print("     " + next(f["message"] for f in run["findings"] if f["code"] == "answer"))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--cuda-program", type=Path, required=True, help="in_cuda.cu, compiled")
    parser.add_argument("--out", type=Path, required=True, help="for the traces and the runs")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    # For the programs' staged copies.
    os.environ["PATH"] = f"{options.bin.resolve()}:{os.environ['PATH']}"
    sys_path = [str(HERE.parents[1] / "python"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = ":".join(filter(None, sys_path))
    print("Milliseconds a step, real/predicted", flush=True)
    met = []
    for file, names in FILES.items():
        program: list[object] = [sys.executable, HERE / file]
        if file.endswith(".cu"):
            program = [options.cuda_program.resolve()]
        for name in names.split():
            if options.names and name not in options.names:
                continue
            run, seconds = diagnose(options.bin / "gpuferry", program, name, options.out)
            # At once, since the speed of a shared host's memory drifts.
            real = really(options.bin / "gpuferry", program, name, list(predictions(run)))
            met.append(report(name, run, seconds, real))
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
