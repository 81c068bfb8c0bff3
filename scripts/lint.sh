#!/usr/bin/env bash
# scripts/lint.sh [FILE.cc...]: runs every linter, after scripts/test.sh has built. Naming files
# keeps clang-tidy, which takes minutes over everything, to those.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"

install_checkers
cd "$ROOT"
[[ -f build/compile_commands.json ]] || die "there is no build yet" "run scripts/test.sh first"
files() { git ls-files -z --cached --others --exclude-standard "$@"; }

say clang-format
files '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format-16 --dry-run --Werror
say "the include graph"
"$TOOLS/checkers/bin/python" scripts/check_includes.py
say buf
buf lint proto
say shellcheck
files '*.sh' 'deploy/debian/p*' .ci/run | xargs -0 shellcheck -x -P "$ROOT:$ROOT/scripts"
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
if [[ $# -gt 0 ]]; then printf '%s\0' "$@"; else files '*.cc' ':!tests/end_to_end/released'; fi |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 -p build --quiet 2>&1 |
  sed '/^[0-9]* warnings\? generated\.$/d'
say "the linters found nothing"
