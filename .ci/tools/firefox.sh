#!/usr/bin/env bash
# A second browser for the report and the web app.
set -euo pipefail

command -v firefox-esr >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y firefox-esr; }
