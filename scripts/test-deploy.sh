#!/usr/bin/env bash
# Packages the last commit from a clone of its git URL, and tries the results as a newcomer would:
# on seven hosts made of namespaces, by the commands of docs/deploying.md. It needs root or sudo,
# and changes nothing outside its own namespaces and temporary directory.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sudo=()
((EUID == 0)) || sudo=(sudo)
scratch=$(mktemp -d)
trap '"${sudo[@]}" rm -rf "$scratch"' EXIT

git clone --quiet "file://$PWD" "$scratch/clone"
mkdir "$scratch/dist"
# Without -trimpath, the build shares the cache of the other tests.
(cd "$scratch/clone" && CGO_ENABLED=0 go build -ldflags '-s -w' -o "$scratch/dist/from-clone" ./cmd/bobbin &&
	GOFLAGS='' DIST=$scratch/dist scripts/package.sh "linux/$(go env GOARCH)")
(cd "$scratch/dist" && sha256sum --quiet --check SHA256SUMS)

"${sudo[@]}" unshare --net --mount --pid --fork --mount-proc --kill-child scripts/deploy/lab.sh "$scratch"
