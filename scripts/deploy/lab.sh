#!/usr/bin/env bash
# The inner half of test-deploy.sh: the first process of new network, mount and process namespaces.
# shellcheck disable=SC2029 # Commands for other hosts are meant to be expanded here.
set -euo pipefail
scratch=/run/lab/scratch
hosts=(workstation m1 m2 m3 n1 n2 gateway)
declare -A uids=([ops]=51001 [etl]=51002)
if (($$ != 1)); then
	echo "$0: run scripts/test-deploy.sh instead" >&2
	exit 2
fi

# All hosts see /run/lab, and nothing else of this machine's /run.
mount -t tmpfs -o mode=755 lab /run
mkdir -p /run/lab/{bin,hosts,pids,layers,scratch}
mount --bind "$1" "$scratch"
install -m 755 scripts/deploy/stand-in.sh /run/lab/
for tool in ssh scp sudo systemctl; do ln -s ../stand-in.sh "/run/lab/bin/$tool"; done
export PATH=/run/lab/bin:/usr/sbin:/usr/bin:/sbin:/bin
awk '/^```/ { inside = $0 == "```sh"; next } inside' docs/deploying.md >/run/lab/page.sh

ip link add name lab type bridge
ip link set lab up
for user in "${!uids[@]}"; do install -d -m 700 -o "${uids[$user]}" -g "${uids[$user]}" "$scratch/mnt/shared/$user"; done
chmod 755 "$scratch/mnt" "$scratch/mnt/shared"

# make_host NAME NUMBER: its own address, name and disks, and its own copy-on-write system directories.
make_host() {
	local name=$1 disk=$scratch/hosts/$1 dir pid i
	install -d -m 755 "$disk"/{root,home,srv,var/lib/bobbin}
	install -d -m 1777 "$disk/tmp"
	unshare --net --mount --uts sleep infinity &
	pid=$!
	until [[ $(<"/proc/$pid/comm") == sleep ]]; do sleep 0.01; done
	echo "$pid" >"/run/lab/hosts/$name"
	inside() { nsenter -t "$pid" --net --mount --uts "$@"; }

	ip link add name "to-$name" master lab up type veth peer name eth0 netns "$pid"
	inside sh -c "hostname $name && ip link set lo up && ip address add 192.0.2.$2/24 dev eth0 && ip link set eth0 up"
	for dir in usr etc var; do
		install -d -m 755 "/run/lab/layers/$name/$dir"/{upper,work}
		inside mount -t overlay -o "lowerdir=/$dir,upperdir=/run/lab/layers/$name/$dir/upper,workdir=/run/lab/layers/$name/$dir/work" lab "/$dir"
	done
	inside sh -c 'rm -rf /etc/bobbin && mkdir -p /var/lib/bobbin'
	for dir in root home srv tmp var/lib/bobbin; do inside mount --bind "$disk/$dir" "/$dir"; done
	inside mount --bind "$scratch/mnt" /mnt
	for i in "${!hosts[@]}"; do echo "192.0.2.$((i + 1)) ${hosts[i]}"; done | inside sh -c '{ echo 127.0.0.1 localhost; cat; } >/etc/hosts'
	for user in "${!uids[@]}"; do inside useradd --create-home --user-group --uid "${uids[$user]}" "$user"; done
}

# Keepers remove their cgroups only if they are asked to stop, which the end of the namespace would not do.
stop_services() {
	local status=$? file
	((status == 0)) || tail -n 15 /run/lab/pids/*.log || true
	for file in /run/lab/pids/*{nodemanager,keeper,resourcemanager}.pid; do
		if [[ -e $file ]] && kill "$(<"$file")" 2>/dev/null; then
			timeout 30 tail --sleep-interval 0.02 --pid "$(<"$file")" -f /dev/null || true
		fi
	done
}
trap stop_services EXIT
trap 'exit 1' INT TERM

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

# check_counts DIRECTORY: compares DIRECTORY/counts with what coreutils finds in DIRECTORY/*.md.
check_counts() {
	diff <(cat "$1"/counts/part-* | LC_ALL=C sort) \
		<(cat "$1"/*.md | LC_ALL=C tr -s '[:space:]' '\n' | grep -a . | LC_ALL=C sort | uniq -c | LC_ALL=C awk '{ print $2 "\t" $1 }' | LC_ALL=C sort) >/dev/null ||
		fail "$1/counts differs from coreutils' answer"
}

for i in "${!hosts[@]}"; do make_host "${hosts[i]}" $((i + 1)); done

echo "--- docs/deploying.md"
cp "$scratch"/dist/*.deb "$scratch/hosts/workstation/root/bobbin.deb"
timeout 300 ssh root@workstation bash -euo pipefail /run/lab/page.sh </dev/null | tee /run/lab/transcript

for user in "${!uids[@]}"; do
	check_counts "$scratch/mnt/shared/$user"
	[[ $(stat -c %u "$scratch/mnt/shared/$user"/counts/* | sort -u) == "${uids[$user]}" ]] || fail "$user does not own the output"
	[[ $(grep -c "^uid=${uids[$user]}($user)" /run/lab/transcript) == 2 ]] || fail "$user's containers ran as someone else"
done
[[ $(ssh root@workstation bobbin node list --json --cluster setup/client | grep -c 'https://n[12]:7072') == 2 ]] || fail "a node is not on TLS"
application=$(ssh ops@gateway bobbin shell --detach -- sleep 600)
for action in logs kill; do
	! ssh etl@gateway bobbin app "$action" "$application" || fail "etl may $action ops's application"
done
ssh ops@gateway bobbin app kill "$application"

echo "--- word count with no cluster: the package, the archive and the clone's program"
tar -C "$scratch/mnt" --strip-components 1 -xzf "$scratch"/dist/*.tar.gz
install -m 755 "$scratch/dist/from-clone" "$scratch/mnt/"
for user in root etl; do
	for program in /usr/bin/bobbin /mnt/bobbin /mnt/from-clone; do
		dir=$(ssh "$user@workstation" "cd \$(mktemp -d) && cp /mnt/docs/*.md . && $program run wordcount --input '*.md' --output counts >/dev/null 2>log && pwd || cat log >&2")
		check_counts "$scratch/hosts/workstation$dir"
	done
done
echo "ok"
