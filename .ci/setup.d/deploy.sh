#!/bin/sh
# systemd-analyze checks the unit file. Nothing is started.
set -eu
command -v systemd-analyze >/dev/null || apt-get install -y --no-install-recommends systemd
