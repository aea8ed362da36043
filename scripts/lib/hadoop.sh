#!/usr/bin/env bash
# Prints the class path of a real Hadoop, and fetches its jars first if need be.
# Needs JDK 25 and Maven 3.10.
#
#   classpath=$(scripts/lib/hadoop.sh)
set -euo pipefail

pom=$(dirname "${BASH_SOURCE[0]}")/hadoop.pom.xml
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin
jars=$cache/hadoop-$(sha256sum <"$pom" | cut -c1-12)

mkdir -p "$cache"
exec 9>"$cache/hadoop.lock"
flock 9

if [[ ! -d $jars ]]; then
	for tool in java javac mvn; do
		if ! command -v "$tool" >/dev/null; then
			echo "$0: $tool is missing; install JDK 25 and Maven 3.10" >&2
			exit 1
		fi
	done
	echo "Fetching Hadoop's jars into $jars" >&2
	rm -rf "$jars.partial"
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn --batch-mode --quiet --file "$pom" \
		org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
		-DoutputDirectory="$jars.partial" -Dmdep.prependGroupId=true >&2
	mv "$jars.partial" "$jars"
fi

echo "$jars/*"
