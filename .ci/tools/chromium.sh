#!/usr/bin/env bash
# A real browser for the HTML report's tests.
set -euo pipefail

command -v chromium >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y chromium; }
