#!/usr/bin/env bash
# An OpenTelemetry Collector with the components in collector/main.go, to run the configs in collectors/. Needs Go.
set -euo pipefail

here="$(cd "$(dirname "$0")" && pwd)"
target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/collector"
source "$here/collector/go-build.bash"

# One release has two numbers: its stable modules have the first.
stable=v1.71.0 beta=v0.165.0
packages=()
for package in $(grep -oP '^\t"\K[^"]+/[^"]+' "$here/collector/main.go"); do
    [[ $package =~ /collector/(component|confmap) ]] && packages+=("$package@$stable") || packages+=("$package@$beta")
done
cp "$here/collector/main.go" .
quietly go get "${packages[@]}"
build otelcol .
