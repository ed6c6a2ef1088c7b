# shellcheck shell=sh
# Sourced by run and test: ensure_venv DIR TARGET installs this checkout there, when that is due.
ensure_venv() {
    stamp="$1/.installed"
    wanted="$PWD $2 $(cksum < pyproject.toml)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
        echo "gpueff needs Python 3.10 or newer; set PYTHON to one." >&2
        exit 1
    fi
    echo "Setting up $1 ..." >&2
    "$python" -m venv "$1"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$2"
    echo "$wanted" > "$stamp"
}
