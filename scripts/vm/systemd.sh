#!/usr/bin/env bash
# Installs, restarts, upgrades and removes the .deb under this Debian release's systemd, in a virtual machine.
# It also needs mmdebstrap, and root the first time.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/vm/lib.sh

if [[ ! -e $cache/debian.tar ]]; then
	mkdir -p "$cache"
	mmdebstrap --quiet --variant essential --include systemd,passwd --format tar \
		--dpkgopt 'path-exclude=/usr/share/locale/*' --dpkgopt 'path-exclude=/usr/share/man/*' \
		"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$cache/debian.partial"
	mv "$cache/debian.partial" "$cache/debian.tar"
fi
tar -C "$root" -xf "$cache/debian.tar" --exclude './dev/*'
for version in 1 2; do VERSION=$version DIST=$root/dist scripts/package.sh linux/amd64 >/dev/null; done
rm "$root"/dist/*.tar.gz
install -m 755 scripts/vm/systemd-guest.sh "$root/guest.sh"
echo box >"$root/etc/hostname"
echo '127.0.0.1 localhost box' >"$root/etc/hosts"
cat >"$root/etc/systemd/system/test.service" <<'UNIT'
[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
User=root
ExecStart=/guest.sh
StandardOutput=tty
UNIT
# Services that get a mount namespace cannot start on the kernel's first file system, so the root moves to a tmpfs.
cat >"$root/init" <<'INIT'
#!/bin/sh
mkdir /real && mount -t tmpfs -o mode=755,size=90% root /real
tar -c --one-file-system --exclude ./real . | tar -C /real -x
exec switch_root /real /lib/systemd/systemd
INIT
chmod +x "$root/init"
boot systemd.unit=test.service systemd.show_status=0
