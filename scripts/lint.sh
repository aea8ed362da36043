#!/usr/bin/env bash
# Runs every static check: on Go, tests included, on shell and on Python.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tags=$(git grep -h '^//go:build [a-z]*$' -- '*_test.go' | cut -d' ' -f2 | grep -vxE 'linux|darwin|unix|race' | sort -u | paste -sd,)
go mod tidy -diff
go vet -tags "$tags" ./...
linter=$(scripts/lib/gotool.sh github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0)
"$linter" run --build-tags "$tags" ./...

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources

python=$(scripts/lib/venv.sh ruff==0.17.9 mypy==2.5.0)
"$python/bin/ruff" check .
git ls-files '*.py' ':!*/testdata/*' | while read -r file; do
	"$python/bin/mypy" --strict --no-error-summary "$file"
done
