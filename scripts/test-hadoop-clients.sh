#!/usr/bin/env bash
# Runs mrjob, Luigi and yarn-api-client, unmodified and from PyPI, against a local Bobbin cluster.
# Needs Python 3.15. Arguments go to unittest, such as -k Luigi.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
suite=$PWD/scripts/hadoop-clients

# mrjob imports distutils and pipes, which have left the standard library. The wheels of Luigi 3.7.3
# to 3.8.1 lack luigi.contrib.mrrunner, so their JobTask cannot be imported.
venv=$(scripts/lib/venv.sh luigi==3.6.0 mrjob==0.7.4 yarn-api-client==1.0.3 setuptools standard-pipes)

work=$(mktemp -d)
finish() {
	if [ -d "$work/cluster" ]; then "$work/bobbin" cluster down --dir "$work/cluster"; fi
	rm -rf "$work"
}
trap finish EXIT
go build -o "$work/bobbin" ./cmd/bobbin
"$work/bobbin" cluster up --dir "$work/cluster" --managers 1
"$work/bobbin" hadoop-home "$work/hadoop" --cluster "$work/cluster"

cd "$work"
unset HADOOP_CONF_DIR HADOOP_PREFIX BOBBIN_HDFS_ROOT
BOBBIN_CLUSTER=$work/cluster HADOOP_HOME=$work/hadoop PATH=$work:$work/hadoop/bin:$PATH PYTHONDONTWRITEBYTECODE=1 \
	"$venv/bin/python" "$suite/test_clients.py" "$@"
