#!/usr/bin/env bash
# scripts/test.sh [--all]: installs what is missing, builds, and runs the tests.
#
# It leaves out the slow tier: trials of scale and of error rates, and tests that wait out a timeout
# or drive a big program. A test that needs a GPU, or a program such as Prometheus, Chromium or sshd,
# says that it was skipped.
#
# --all adds the slow tier, installs those programs, and fails if one is missing.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

[[ $* == "" || $* == --all ]] || die "unknown arguments: $*" "the only option is --all"
install_libraries tests
ctest_tier=(--label-exclude slow)
pytest_tier=(-m "not slow")
if [[ $* == --all ]]; then
  ctest_tier=()
  pytest_tier=()
  install_checkers
  export GPUFERRY_REQUIRE_TOOLS=1
fi
install_nvml_header
choose_cuda
build "$ROOT/build" all "${CUDA_FLAGS[@]}" -DGPUFERRY_TESTS=ON

has_driver || say "there is no GPU here: the tests that need one are skipped"
ctest --test-dir "$ROOT/build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
  "${ctest_tier[@]}"
cd "$ROOT"
# These tests spend half of their time waiting, so it takes four processes to fill two cores.
"$PYTHON" -m pytest --numprocesses 4 "${pytest_tier[@]}"
if [[ $* == --all ]]; then
  say "the Python package again, with the current protobuf, grpcio, pandas and matplotlib"
  "$TOOLS/checkers/bin/python" -m pytest --numprocesses 3 tests/end_to_end/test_python_*.py
fi
# One at a time, since each needs the GPU to itself.
"$PYTHON" -m pytest tests/real_gpu
