#!/usr/bin/env bash
# scripts/sanitize.sh address|thread: builds with sanitizers, and runs the tests under them.
#
# "address" is ASan and UBSan over everything. "thread" covers the unit tests alone: the system's
# gRPC is not built for TSan, which would take each of its hand-overs for a race.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

case $* in
  address) sanitizers=address,undefined ;;
  thread) sanitizers=thread ;;
  *) die "name either address or thread" ;;
esac
folder=$ROOT/build-$1
install_libraries tests
install_nvml_header
build "$folder" all -DGPUFERRY_CUDA=OFF -DGPUFERRY_TESTS=ON "-DGPUFERRY_SANITIZE=$sanitizers"

# A worker or a daemon can fail without failing its test, so every report goes to a file.
reports=$(mktemp -d)
export ASAN_OPTIONS=log_path=$reports/asan:handle_segv=0 UBSAN_OPTIONS=log_path=$reports/ubsan
export TSAN_OPTIONS=log_path=$reports/tsan
status=0
ctest --test-dir "$folder" --parallel "$(nproc)" --output-on-failure || status=1
if [[ $1 == address ]]; then
  cd "$ROOT"
  GPUFERRY_BUILD=$folder "$PYTHON" -m pytest --numprocesses 2 || status=1
fi
if ! rmdir "$reports" 2>/dev/null; then
  cat "$reports"/*
  die "the sanitizers reported the above"
fi
exit $status
