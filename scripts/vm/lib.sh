# shellcheck shell=bash
# A virtual machine with Debian's kernel and no network, for what a test cannot do to its own machine.
# It needs Debian on amd64, with qemu-system-x86 and cpio, and no KVM.
#
# Fill $root, whose /init must print "finished" and no line that starts with "FAILED", and call boot.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin/vm
root=$(mktemp -d)
trap 'rm -rf "$root" "$root.cpio" "$root.log"' EXIT
chmod 755 "$root"

# unpack DIRECTORY PACKAGE...: downloads Debian packages once, and unpacks them into a directory of the cache.
unpack() {
	[[ ! -e $cache/$1.ready ]] || return 0
	mkdir -p "$cache/$1"
	(cd "$cache/$1" && apt-get -qq download "${@:2}" && for deb in *.deb; do dpkg-deb -x "$deb" . && rm "$deb"; done)
	touch "$cache/$1.ready"
}

# boot KERNEL-ARGUMENT...
boot() {
	unpack kernel "$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2; exit }')"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0 >"$root.cpio")
	timeout --foreground 1800 qemu-system-x86_64 -m 1536 -nic none -display none -serial stdio -no-reboot -kernel "$cache"/kernel/boot/vmlinuz-* \
		-initrd "$root.cpio" -append "console=ttyS0 loglevel=1 panic=-1 $*" </dev/null | tee "$root.log"
	grep -q '^finished' "$root.log" && ! grep -q '^FAILED' "$root.log"
}
