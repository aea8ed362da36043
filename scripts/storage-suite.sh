#!/usr/bin/env bash
# Tests Bobbin against a real S3 server (SeaweedFS) and a real HDFS (Hadoop's
# mini cluster), which it installs and starts on loopback.
#
#   scripts/storage-suite.sh              the conformance suite, then real jobs
#   scripts/storage-suite.sh COMMAND...   any command, with the servers' addresses in BOBBIN_TEST_*
#
# Needs a JDK, Maven, curl, and one of micromamba, mamba and conda.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

weed=$(scripts/lib/conda.sh seaweedfs=4.18)/bin/weed
classpath=$(scripts/lib/hadoop.sh)
work=$(mktemp -d)
servers=()

stop_servers() {
	kill -KILL "${servers[@]}" 2>/dev/null || true
	wait "${servers[@]}" 2>/dev/null || true
	rm -rf "$work"
}
trap stop_servers EXIT

# free_ports prints the first of eight ports in a row that no socket has, below the range that the kernel hands out.
free_ports() {
	local base port
	while true; do
		base=$((20000 + RANDOM % 1200 * 10))
		for ((port = base; port < base + 8; port++)); do
			if grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; then
				continue 2
			fi
		done
		echo "$base"
		return
	done
}

start_s3() {
	local base
	base=$(free_ports)
	export BOBBIN_TEST_S3_ENDPOINT=http://127.0.0.1:$((base + 6)) BOBBIN_TEST_S3_KEY=tester BOBBIN_TEST_S3_SECRET=secret-$SRANDOM$SRANDOM
	mkdir "$work/s3"
	cat >"$work/s3/users.json" <<-EOF
		{"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
		  "credentials": [{"accessKey": "$BOBBIN_TEST_S3_KEY", "secretKey": "$BOBBIN_TEST_S3_SECRET"}]}]}
	EOF
	env -i -C "$work/s3" HOME="$work/s3" "$weed" -logdir . server -dir . -ip 127.0.0.1 -ip.bind 127.0.0.1 \
		-master.telemetry=false -master.peers none -master.volumeSizeLimitMB 256 -volume.max 32 -volume.minFreeSpace 100MiB \
		-master.port "$base" -master.port.grpc $((base + 1)) -volume.port $((base + 2)) -volume.port.grpc $((base + 3)) \
		-filer -filer.port $((base + 4)) -filer.port.grpc $((base + 5)) -filer.localSocket filer.sock \
		-s3 -s3.port $((base + 6)) -s3.port.grpc $((base + 7)) -s3.port.iceberg 0 -s3.localSocket s3.sock -s3.config users.json \
		>"$work/s3.log" 2>&1 &
	servers+=($!)
}

make_bucket() {
	curl --silent --fail --noproxy '*' --output /dev/null --request PUT --aws-sigv4 aws:amz:us-east-1:s3 \
		--header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --user "$BOBBIN_TEST_S3_KEY:$BOBBIN_TEST_S3_SECRET" "$BOBBIN_TEST_S3_ENDPOINT/bobbin-test"
}

start_hdfs() {
	java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$work" \
		--add-opens java.base/java.lang=ALL-UNNAMED -cp "$classpath" scripts/lib/MiniHDFS.java "$work/hdfs" >"$work/hdfs.log" 2>&1 &
	servers+=($!)
}

# await NAME PID COMMAND... repeats a command until it succeeds, for as long as the server lives.
await() {
	local name=$1 pid=$2 deadline=$((SECONDS + 300))
	until "${@:3}"; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
			tail -n 40 "$work/$name.log" >&2
			echo "$0: the $name server did not start" >&2
			exit 1
		fi
		sleep 0.2
	done
}

start_s3
start_hdfs
await s3 "${servers[0]}" make_bucket
await hdfs "${servers[1]}" test -s "$work/hdfs/control"
BOBBIN_TEST_HDFS_CONTROL=$(<"$work/hdfs/control")
export BOBBIN_TEST_HDFS_CONTROL BOBBIN_TEST_HDFS_CONF=$work/hdfs/conf AWS_EC2_METADATA_DISABLED=true

if (($# > 0)); then
	"$@"
else
	go test -count=1 -tags servers -p 1 ./internal/storage ./internal/hadoop/fsshell
fi
