#!/bin/sh
# Writes the Python code for protos/ under the source root given, by default services/.
set -eu
out=${1:-services}
PATH=$PWD/.venv/bin:$PATH
mkdir -p "$out/snellen/v1"
python -m grpc_tools.protoc -Iprotos --python_out="$out" --mypy_out="quiet:$out" protos/snellen/v1/*.proto
# shellcheck disable=SC2046
python -m grpc_tools.protoc -Iprotos --grpc_python_out="$out" --mypy_grpc_out="quiet:$out" \
  $(grep -l '^service ' protos/snellen/v1/*.proto)
echo '"""The API'"'"'s messages and stubs, generated from protos/ by `make proto`."""' > "$out/snellen/v1/__init__.py"
