#!/bin/sh
# Fails if the committed code differs from what protos/ generates.
set -eu
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
scripts/generate.sh "$fresh"
diff -ru -x __pycache__ services/snellen/v1 "$fresh/snellen/v1" || {
  echo "The generated code is out of date. Run: make proto" >&2
  exit 1
}
