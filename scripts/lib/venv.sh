#!/usr/bin/env bash
# Prints the directory of a Python environment with the given packages, and makes it first if need be.
#
#   ruff=$(scripts/lib/venv.sh ruff==0.14.0)/bin/ruff
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin
venv=$cache/venv-$( (python3 --version && echo "$@") | sha256sum | cut -c1-12)

mkdir -p "$cache"
exec 9>"$venv.lock"
flock 9

if [[ ! -e $venv/.complete ]]; then
	echo "Installing $* into $venv" >&2
	python3 -m venv --clear "$venv"
	"$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
	touch "$venv/.complete"
fi

echo "$venv"
