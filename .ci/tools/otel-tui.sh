#!/usr/bin/env bash
# otel-tui embeds the Collector's OTLP receiver, which judges whether what we export is valid.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/otel-tui"
[ -x "$target/bin/otel-tui" ] || micromamba create -q -y -p "$target" -c conda-forge otel-tui=0.7.1
