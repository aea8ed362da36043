#!/usr/bin/env bash
# Runs the keeper's tests under cgroup v2, in a virtual machine.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/vm/lib.sh

unpack busybox busybox-static
mkdir -p "$root"/{bin,usr/bin,etc,dev,proc,sys,tmp}
cp "$(find "$cache/busybox" -type f -path '*bin/busybox')" "$root/bin/"
ln -s /bin/busybox "$root/usr/bin/env"
echo 'user:x:1000:1000::/tmp:/bin/sh' >"$root/etc/passwd"
CGO_ENABLED=0 go test -c -o "$root/keeper.test" ./container/keeper

cat >"$root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
ln -s /proc/self/fd/2 /dev/stderr
mount -t tmpfs -o mode=1777 tmp /tmp
cg=/sys/fs/cgroup
tests="/keeper.test -test.v -test.timeout 10m"
# check NAME ISOLATION COMMAND
check() {
	if sh -c "$3" >/tmp/out 2>&1 && grep -q ": $2" /tmp/out && ! find $cg -name 'bobbin-*' | grep .; then
		echo "ok: $1"
	else
		cat /tmp/out
		echo "FAILED: $1"
	fi
}

mount -t cgroup2 cgroup2 $cg
check "v2, root, in the root cgroup" cgroup2 "exec $tests"
mkdir $cg/unit $cg/shared
chown -R 1000 $cg/unit
check "v2, not root, alone in a delegated cgroup" cgroup2 "echo 0 >$cg/unit/cgroup.procs; exec su user -c 'exec $tests'"
check "v2, in a cgroup with other processes, sampling" ".* holds other processes" "echo 0 >$cg/shared/cgroup.procs; $tests; exit \$?"
echo finished
poweroff -f
INIT
chmod +x "$root/init"
boot cgroup_no_v1=all
