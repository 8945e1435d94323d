#!/usr/bin/env bash
# agentevals in an environment of its own, as the peer in the reading and server benchmarks.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/agentevals"
[ -x "$target/bin/pip" ] || python3 -m venv "$target"
"$target/bin/pip" install --quiet 'agentevals-cli==0.11.*'
