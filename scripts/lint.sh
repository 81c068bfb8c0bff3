#!/usr/bin/env bash
# scripts/lint.sh [FILE.cc...]: runs every linter. Naming files keeps clang-tidy, which takes
# minutes over everything, to those.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

install_libraries tests
install_checkers
install_nvml_header
choose_cuda
cd "$ROOT"
files() { git ls-files -z --cached --others --exclude-standard "$@"; }

say clang-format
files '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format-16 --dry-run --Werror
say "the include graph"
"$TOOLS/checkers/bin/python" scripts/check_includes.py
say buf
buf lint proto
say shellcheck
files '*.sh' 'deploy/debian/p*' .ci/run | xargs -0 shellcheck -x -P "$ROOT:$ROOT/scripts"
say actionlint
actionlint .github/workflows/*.yml
say "ruff and mypy"
ruff check --quiet
ruff format --check --quiet
mypy
mypy --platform win32 python/gpuferry
say "the Python package's stubs"
stubs=$(mktemp -d)
trap 'rm -rf "$stubs"' EXIT
scripts/python_stubs.sh "$stubs"
diff -r -q -x __pycache__ "$stubs/gpuferry/v1" python/gpuferry/v1 ||
  die "they are out of date" "run scripts/python_stubs.sh"
say clang-tidy
# Each file by itself, which also shows that it includes what it needs.
build "$ROOT/build-lint" generated "${CUDA_FLAGS[@]}" -DGPUFERRY_TESTS=ON -DGPUFERRY_UNITY=OFF \
  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
if [[ $# -gt 0 ]]; then printf '%s\0' "$@"; else files '*.cc' ':!tests/end_to_end/staged_in_tree'; fi |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 -p build-lint --quiet 2>&1 |
  sed '/^[0-9]* warnings\? generated\.$/d'
say "the linters found nothing"
