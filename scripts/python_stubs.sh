#!/usr/bin/env bash
# scripts/python_stubs.sh [FOLDER]: writes the Python package's gpuferry.v1 from proto/.
#
# The stubs are committed, so that pip needs no protoc. They come from Debian 12's, since a newer
# protoc writes code that refuses to load with an older protobuf.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

folder=${1:-$ROOT/python}
[[ $(/usr/bin/protoc --version) == "libprotoc 3.21."* ]] ||
  die "the stubs need protoc 3.21" "run this on Debian 12, after scripts/test.sh"
rm -rf "$folder/gpuferry/v1"
/usr/bin/protoc -I "$ROOT/proto" --python_out="$folder" --pyi_out="$folder" --grpc_out="$folder" \
  --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin "$ROOT"/proto/gpuferry/v1/*.proto
cd "$folder/gpuferry/v1"
sed -i '1i # mypy: ignore-errors' ./*.pyi ./*_grpc.py
printf 'from typing import Any\n\ndef __getattr__(name: str) -> Any: ...\n' >service_pb2_grpc.pyi
echo '"""The stubs of the gRPC API. scripts/python_stubs.sh writes this folder."""' >__init__.py
