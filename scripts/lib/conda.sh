#!/usr/bin/env bash
# Prints the directory that holds a package of conda-forge, and installs it there first if need be.
# Needs one of micromamba, mamba and conda. Further arguments go to its "create".
#
#   duckdb=$(scripts/lib/conda.sh duckdb-cli=1.5.1)/bin/duckdb
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin
prefix=$cache/${1/=/-}

mkdir -p "$cache"
exec 9>"$prefix.lock"
flock 9

if [[ ! -e $prefix/.complete ]]; then
	if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
		echo "$0: $1 comes from conda-forge; install micromamba, mamba or conda" >&2
		exit 1
	fi
	echo "Installing $1 into $prefix" >&2
	rm -rf "$prefix"
	if ! log=$("$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" 2>&1); then
		tail -n 20 <<<"$log" >&2
		exit 1
	fi
	touch "$prefix/.complete"
fi

echo "$prefix"
