#!/usr/bin/env bash
# The inner half of systemd.sh. It runs as a service of the virtual machine, and nowhere else.
set -Eeuo pipefail
[[ $0 == /guest.sh ]]
trap 'echo "FAILED at line $LINENO"; journalctl --no-pager -o cat -n 60 -u "bobbin-*"; exit 1' ERR

eventually() {
	local deadline=$((SECONDS + 300))
	until "$@" 2>/dev/null; do
		((SECONDS < deadline)) || return 1
		sleep 0.5
	done
}
pid_of() { systemctl show --property MainPID --value "bobbin-$1"; }
nodes_show() { bobbin node list --json | grep "$1" >/dev/null; }
differs() { [[ $(pid_of "$1") != "$2" && $(pid_of "$1") != 0 ]]; }

echo
systemctl --version | sed -n 1p
dpkg -i /dist/bobbin_1_amd64.deb >/dev/null
systemd-analyze verify --man=no /lib/systemd/system/bobbin-*.service
useradd --create-home ops
bobbin init --dir /root/setup --owner ops --manager 127.0.0.1 --tls --data-dir /var/lib/bobbin >/dev/null
export BOBBIN_CLUSTER=/root/setup/client
cp -r /root/setup/m1 /etc/bobbin/manager
cp -r /root/setup/node /etc/bobbin/
chown -R bobbin: /etc/bobbin/manager
# An emulated machine is slow to restart a daemon.
sed -i '1i node_timeout = "2m"' /etc/bobbin/manager/manager.toml
systemctl --quiet enable --now bobbin-resourcemanager bobbin-nodemanager
eventually nodes_show cgroup2
echo "ok: the services start, with cgroup v2"

application=$(bobbin shell --detach --memory 64MiB -- sh -c 'echo $$ >>/tmp/starts; until [ -e /tmp/go ]; do sleep 1; done')
eventually test -s /tmp/starts
task=$(</tmp/starts) keeper=$(pid_of keeper)
cgroup=/sys/fs/cgroup$(cut -d: -f3 "/proc/$task/cgroup")
[[ $cgroup == */bobbin-keeper.service/bobbin-* && $(stat -c %U "/proc/$task") == ops ]]

node=$(pid_of nodemanager)
systemctl restart bobbin-nodemanager
eventually differs nodemanager "$node"
node=$(pid_of nodemanager)
kill -9 "$node"
eventually differs nodemanager "$node"
dpkg -i /dist/bobbin_2_amd64.deb >/dev/null
eventually nodes_show '"version": *"2"'
[[ $(pid_of keeper) == "$keeper" && $(<"$cgroup/memory.max") == $((64 << 20)) ]]
touch /tmp/go
bobbin app wait "$application" >/dev/null
[[ $(</tmp/starts) == "$task" ]]
echo "ok: a container and its limit outlive a restart, kill -9 and an upgrade"

if bobbin shell --memory 32MiB -- sh -c 'head -c 60000000 /dev/zero | tail -c 60000000' >/dev/null 2>/tmp/killed; then false; fi
grep -q 'limit of 32 MiB' /tmp/killed
[[ $(pid_of keeper) == "$keeper" ]]
echo "ok: running out of memory ends one container only"

rm /tmp/go /tmp/starts
bobbin shell --detach -- sh -c 'setsid sleep 900 & echo $! >>/tmp/starts; wait' >/dev/null
eventually test -s /tmp/starts
task=$(</tmp/starts)
kill -9 "$keeper"
eventually awk 'END { exit NR != 2 }' /tmp/starts
[[ ! -e /proc/$task ]]
echo "ok: a killed keeper is replaced, and its work runs again"

dpkg --purge bobbin >/dev/null 2>&1
[[ ! -e /proc/$(tail -n 1 /tmp/starts) && -e /etc/bobbin/manager/root.key && -z $(find /sys/fs/cgroup -name 'bobbin*') ]]
echo "ok: a purge stops everything, and keeps the keys"
echo finished
