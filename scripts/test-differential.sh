#!/usr/bin/env bash
# Runs the same jobs on Bobbin and on a real Hadoop, and compares their output.
# Needs a JDK and Maven. Arguments go to "go test", such as -run TestCodecs -v.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

HADOOP_CLASSPATH=$(scripts/lib/hadoop.sh)
export HADOOP_CLASSPATH
exec go test -tags hadoop -count=1 ./internal/differential "$@"
