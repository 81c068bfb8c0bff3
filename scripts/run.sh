#!/usr/bin/env bash
# scripts/run.sh [ARGS]: installs what is missing, builds, and runs `gpuferry --local ARGS`.
# Without arguments it runs the check.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

[[ " $* " == *" --simulate"[=\ ]* ]] || require_driver
install_libraries programs
choose_cuda
build "$ROOT/build" programs "${CUDA_FLAGS[@]}" -DGPUFERRY_TESTS=OFF

if [[ $# -eq 0 ]] && has_driver; then
  set -- check
elif [[ $# -eq 0 ]]; then
  say "this machine has no NVIDIA card, so here is the check on a simulated H100"
  set -- --simulate h100 check
fi
exec "$ROOT/build/bin/gpuferry" --local "$@"
