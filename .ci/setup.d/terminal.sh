#!/bin/sh
# The tests of `gpueff top` look at its screen in tmux.
set -eu
command -v tmux >/dev/null || apt-get install -y --no-install-recommends tmux
