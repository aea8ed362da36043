#!/usr/bin/env bash
# Regenerates the Go code of the protobuf files. With --check, it changes
# nothing, and fails if the committed code differs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

buf=$(scripts/lib/conda.sh buf=1.66.0)/bin/buf
if [[ ${1:-} != --check ]]; then
	exec "$buf" generate
fi

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
"$buf" generate --output "$fresh"
(cd "$fresh" && find . -type f) | while read -r file; do
	cmp "$fresh/$file" "$file" || { echo "$file is stale: run scripts/generate.sh" >&2; exit 1; }
done
