#!/usr/bin/env bash
# Debian's Prometheus and promtool, unpacked rather than installed so that no service starts.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/prometheus"
[ -x "$target/usr/bin/promtool" ] && exit
mkdir -p "$target"
cd "$target"
apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }
dpkg -x prometheus_*.deb .
rm prometheus_*.deb
