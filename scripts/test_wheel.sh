#!/usr/bin/env bash
# scripts/test_wheel.sh [PYTEST_ARGUMENT...]: installs the wheels in build-release/ in each of the
# ways that people do, and uses them on the simulator. Run `scripts/release.sh wheel` first.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"

apt_install openssh-client openssh-server python3-grpcio python3-protobuf python3-pytest
conda_install "$TOOLS/installers" auditwheel pipx uv
conda_install "$TOOLS/python-oldest" python=3.10 grpcio pip protobuf tomli
# The newest for which conda-forge has grpcio. Without a bound, the solver may choose any.
conda_install "$TOOLS/python-newest" 'python>=3.14' grpcio pip protobuf

cd "$ROOT"
GPUFERRY_REQUIRE_TOOLS=1 /usr/bin/python3 -m pytest --override-ini testpaths=tests/wheel \
  --override-ini "pythonpath=python tests/end_to_end" --override-ini "addopts=-q -p no:cacheprovider" "$@"
