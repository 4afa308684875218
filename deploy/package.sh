#!/usr/bin/env bash
# Builds a static binary for this machine's architecture, and puts into target/dist an archive of it, a Debian
# package, and the folder from which deploy/Containerfile builds an image. It needs dpkg.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

# Naming the target keeps the flag from build scripts and macros, which cannot be static.
host="$(rustc --print host-tuple)"
RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --target "$host" --bin tidemark
target="$(realpath "${CARGO_TARGET_DIR:-target}")"
binary="$target/$host/release/tidemark"
version="$("$binary" --version | cut -d ' ' -f 2)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
mkdir -p "$target/dist"

name="tidemark-$version-$(uname -m)-linux"
install -D -s "$binary" "$work/$name/tidemark"
install -D -m 0644 -t "$work/$name/deploy" deploy/{tidemark.service,tidemark.toml,alerts.yml,grafana.json}
cp -r README.md ARCHITECTURE.md CHANGELOG.md LICENSE docs "$work/$name"
tar --create --gzip --owner 0 --group 0 --file "$target/dist/$name.tar.gz" --directory "$work" "$name"

root="$work/debian/tidemark"
install -D "$work/$name/tidemark" "$root/usr/bin/tidemark"
install -D -m 0644 deploy/tidemark.service "$root/lib/systemd/system/tidemark.service"
install -D -m 0644 deploy/tidemark.toml "$root/etc/tidemark/tidemark.toml"
install -D -m 0644 deploy/alerts.yml "$root/usr/share/tidemark/alerts.yml"
install -D -m 0644 deploy/grafana.json "$root/usr/share/tidemark/grafana.json"
install -D -m 0644 LICENSE "$root/usr/share/doc/tidemark/copyright"
cp -r README.md ARCHITECTURE.md CHANGELOG.md docs "$root/usr/share/doc/tidemark"
"$binary" completions bash | install -D -m 0644 /dev/stdin "$root/usr/share/bash-completion/completions/tidemark"
"$binary" completions zsh | install -D -m 0644 /dev/stdin "$root/usr/share/zsh/vendor-completions/_tidemark"
install -D -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
echo /etc/tidemark/tidemark.toml >"$root/DEBIAN/conffiles"

cat >"$root/DEBIAN/control" <<END
Package: tidemark
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The Tidemark developers} <${DEBEMAIL:-root@localhost}>
Depends: passwd
Section: admin
Priority: optional
Description: autoscaler for plain Hetzner Cloud servers
 Sizes groups of servers behind a load balancer to their load, and records
 every decision in a log that can be replayed.
END
dpkg-deb --root-owner-group --build "$root" "$target/dist" >&2

image="$target/dist/image"
install -D "$work/$name/tidemark" "$image/root/usr/bin/tidemark"
install -d -m 1777 "$image/root/tmp"
install -d -m 0700 "$image/data/tidemark"
install -m 0644 deploy/Containerfile "$image"
ls -d "$target"/dist/*
