#!/usr/bin/env bash
# Builds a static archive for each platform, a .deb for each Linux one, and their SHA256SUMS.
#
#   scripts/package.sh [OS/ARCH...]
#
# DIST names the output directory (dist), and VERSION the release (api.Version).
set -euo pipefail
umask 022
dist=$(realpath -m "${DIST:-$(dirname "${BASH_SOURCE[0]}")/../dist}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

platforms=("$@")
((${#platforms[@]} > 0)) || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
version=${VERSION:-$(sed -n 's/^var Version = "\(.*\)"$/\1/p' api/protocol.go)}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+~]*$ ]]; then
	echo "$0: VERSION \"$version\" must start with a digit, and hold only letters, digits and . + ~" >&2
	exit 2
fi
export CGO_ENABLED=0 GOFLAGS=${GOFLAGS--trimpath}
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$dist"
built=()

copy_manual() {
	mkdir -p "$1"
	cp -r --no-preserve=mode LICENSE ./*.md docs "$1"
}

# make_deb PROGRAM ARCH
make_deb() {
	local root=$stage/deb-$2
	install -D -m 755 "$1" "$root/usr/bin/bobbin"
	install -D -m 644 -t "$root/lib/systemd/system" packaging/systemd/*
	install -D -m 644 packaging/deb/needrestart.conf "$root/etc/needrestart/conf.d/bobbin.conf"
	install -D -m 644 packaging/deb/completion.bash "$root/usr/share/bash-completion/completions/bobbin"
	install -d "$root/etc/bobbin" "$root/var/lib/bobbin"
	copy_manual "$root/usr/share/doc/bobbin"
	mv "$root/usr/share/doc/bobbin/"{LICENSE,copyright}
	install -D -m 755 -t "$root/DEBIAN" packaging/deb/{postinst,prerm,postrm}
	echo /etc/needrestart/conf.d/bobbin.conf >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$version/; s/@ARCH@/$2/; s/@SIZE@/$(du -sk --apparent-size "$root" | cut -f1)/" packaging/deb/control >"$root/DEBIAN/control"
	built+=("bobbin_${version}_$2.deb")
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$dist/${built[-1]}" >/dev/null
}

for platform in "${platforms[@]}"; do
	os=${platform%/*} arch=${platform#*/}
	name=bobbin-$version-$os-$arch
	copy_manual "$stage/$name"
	GOOS=$os GOARCH=$arch go build -ldflags "-s -w -X $(go list -m)/api.Version=$version" -o "$stage/$name/bobbin" ./cmd/bobbin
	if [[ $os == linux ]]; then
		install -D -m 644 -t "$stage/$name/systemd" packaging/systemd/*
		make_deb "$stage/$name/bobbin" "$arch"
	fi
	built+=("$name.tar.gz")
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$dist/${built[-1]}" "$name"
done
(cd "$dist" && sha256sum "${built[@]}" >SHA256SUMS)
printf '%s\n' "${built[@]/#/$dist/}"
