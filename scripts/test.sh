#!/usr/bin/env bash
# scripts/test.sh [--all]: installs what is missing, builds, and runs the tests.
#
# A test that needs a GPU, or a program such as Prometheus, Chromium or sshd, says that it was
# skipped. --all installs those programs, and fails if one is missing.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

[[ $* == "" || $* == --all ]] || die "unknown arguments: $*" "the only option is --all"
install_libraries tests
if [[ $* == --all ]]; then
  install_checkers
  export GPUFERRY_REQUIRE_TOOLS=1
fi
install_nvml_header
choose_cuda
build "$ROOT/build" all "${CUDA_FLAGS[@]}" -DGPUFERRY_TESTS=ON

has_driver || say "there is no GPU here: the tests that need one are skipped"
ctest --test-dir "$ROOT/build" --parallel "$(nproc)" --output-on-failure --no-tests=error
cd "$ROOT"
"$PYTHON" -m pytest --numprocesses 3
if [[ $* == --all ]]; then
  say "the Python package again, with the current protobuf, grpcio, pandas and matplotlib"
  "$TOOLS/checkers/bin/python" -m pytest --numprocesses 3 tests/end_to_end/test_python_*.py
fi
# One at a time, since each needs the GPU to itself.
"$PYTHON" -m pytest tests/real_gpu
