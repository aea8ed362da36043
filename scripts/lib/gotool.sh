#!/usr/bin/env bash
# Prints the path of a Go program, and builds it first if need be. It is built with the Go
# that builds Bobbin, since a linter cannot read a language newer than its own.
#
#   linter=$(scripts/lib/gotool.sh github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0)
set -euo pipefail

name=$(basename "${1%@*}")
dir=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin/$name-${1#*@}-$(go env GOVERSION)

if [[ ! -x $dir/$name ]]; then
	echo "Building $1 into $dir" >&2
	GOBIN=$dir go install -ldflags='-s -w' "$1" >&2
fi

echo "$dir/$name"
