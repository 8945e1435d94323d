#!/usr/bin/env bash
# SeaweedFS, as a real S3-compatible server for the cluster tests.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/seaweedfs"
[ -x "$target/bin/weed" ] || micromamba create --yes --quiet --prefix "$target" --channel conda-forge seaweedfs
