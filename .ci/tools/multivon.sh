#!/usr/bin/env bash
# multivon-eval in an environment of its own, for the interoperability test and the report benchmark.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/multivon"
[ -x "$target/bin/pip" ] || python3 -m venv "$target"
"$target/bin/pip" install --quiet multivon-eval==0.20.0
