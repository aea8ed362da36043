#!/usr/bin/env bash
# As much of ssh, scp, sudo and systemctl as docs/deploying.md uses, for the hosts of lab.sh. Its name chooses which.
set -euo pipefail

# as USER COMMAND...: with a login's environment.
as() {
	local home
	home=$(getent passwd "$1" | cut -d: -f6)
	exec setpriv --reuid "$1" --regid "$1" --init-groups env -i "HOME=$home" "USER=$1" "PATH=$PATH" LANG=C.UTF-8 "${@:2}"
}

setting() { sed -n "s/^$2=//p" "/lib/systemd/system/$1.service"; }

start_unit() {
	local wanted user state command name=/run/lab/pids/$HOSTNAME-$1
	for wanted in $(setting "$1" Wants); do
		[[ $wanted != bobbin-* ]] || start_unit "${wanted%.service}"
	done
	user=$(setting "$1" User) state=$(setting "$1" StateDirectory)
	[[ -z $state ]] || install -d -m "$(setting "$1" StateDirectoryMode)" -o "$user" "/var/lib/$state"
	read -ra command <<<"$(setting "$1" ExecStart)"
	(cd / && as "${user:-root}" setsid "${command[@]}") </dev/null >"$name.log" 2>&1 &
	echo $! >"$name.pid"
}

case ${0##*/} in
ssh)
	exec nsenter -t "$(<"/run/lab/hosts/${1#*@}")" --net --mount --uts /run/lab/stand-in.sh "${1%@*}" "${*:2}"
	;;
stand-in.sh)
	as "$1" sh -c "cd && $2"
	;;
scp)
	target=${*: -1}
	path=${target#*:}
	[[ $path == /* ]] || path=/root/$path
	exec cp "${@:1:$#-1}" "/proc/$(<"/run/lab/hosts/$(cut -d: -f1 <<<"${target#root@}")")/root$path"
	;;
sudo)
	exec "$@"
	;;
systemctl)
	[[ "$1 $2" == "enable --now" ]]
	start_unit "$3"
	;;
esac
