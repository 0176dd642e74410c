#!/bin/sh
# Usage: dist.sh DIRECTORY OS/ARCH...
# Builds an archive for each platform, a .deb for each Linux platform, and their checksums.
# It needs bin/slipway, which generates the shell completions.
set -eu

cd "$(dirname "$0")/.."
mkdir -p "$1"
out=$(cd "$1" && pwd) stage=$(mktemp -d)
shift
trap 'rm -rf "$stage"' EXIT
umask 022

version=$(bin/slipway --version | sed 's/.* v\{0,1\}//')
# A Debian version must start with a digit, and a hyphen would begin the Debian revision.
deb_version=$(echo "$version" | sed 's/^[^0-9]/0~&/; s/-/~/g')
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

mkdir "$stage/completions"
for shell in bash zsh fish; do bin/slipway completion "$shell" >"$stage/completions/slipway.$shell"; done

package() {
	root=$stage/deb-$2
	install -D "$1/slipway" "$root/usr/bin/slipway"
	install -Dm644 "$stage/completions/slipway.bash" "$root/usr/share/bash-completion/completions/slipway"
	install -Dm644 "$stage/completions/slipway.zsh" "$root/usr/share/zsh/vendor-completions/_slipway"
	install -Dm644 "$stage/completions/slipway.fish" "$root/usr/share/fish/vendor_completions.d/slipway.fish"
	install -Dm644 -t "$root/lib/systemd/system" deploy/slipway-worker.service
	install -Dm644 -t "$root/usr/share/doc/slipway" README.md
	cp -R docs "$root/usr/share/doc/slipway/"
	mkdir "$root/DEBIAN"
	cat >"$root/DEBIAN/control" <<-END
		Package: slipway
		Version: $deb_version
		Architecture: $2
		Maintainer: ${MAINTAINER:-The Slipway project}
		Installed-Size: $(du -sk "$root" | cut -f1)
		Recommends: ca-certificates, openssh-client
		Section: admin
		Priority: optional
		Description: builds and runs server clusters from one YAML file
	END
	dpkg-deb --root-owner-group -Zgzip -z"${GZIP_LEVEL:-6}" --build "$root" "$out/slipway_${deb_version}_$2.deb" >/dev/null
}

rm -f "$out"/slipway_*.tar.gz "$out"/slipway_*.deb
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=slipway_${version}_${os}_$arch
	mkdir "$stage/$name"
	if [ "$platform" = "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]; then
		cp bin/slipway "$stage/$name/"
	else
		echo "Building for $platform"
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -ldflags='-s -w' -o "$stage/$name/" ./cmd/slipway
	fi
	cp -R README.md docs "$stage/completions" "$stage/$name/"
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -cf "$stage/$name.tar" "$name"
	gzip -n -"${GZIP_LEVEL:-6}" <"$stage/$name.tar" >"$out/$name.tar.gz"
	[ "$os" != linux ] || package "$stage/$name" "$arch"
done
cd "$out"
sha256sum slipway_* | tee SHA256SUMS
