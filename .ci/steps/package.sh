# The package's contents, its unit, its alert rules and the image. Nothing is installed on this machine.
source .ci/background.sh

promtool test rules deploy/alerts.test.yml

package="$(deploy/package.sh | grep '\.deb$')"
dpkg-deb --extract "$package" "$scratch/root"
installed="$scratch/root/usr/bin/tidemark"
(cd "$scratch" && "$installed" demo --days 1 --folder demo)

sed "s|/usr/bin/tidemark|$installed|" "$scratch/root/lib/systemd/system/tidemark.service" >"$scratch/tidemark.service"
# It exits 0 on a key that it does not know, so any output counts as a failure.
complaints="$(systemd-analyze verify "$scratch/tidemark.service" 2>&1)"
test -z "$complaints" || { echo "$complaints"; exit 1; }

# The image has no C library, so only a static binary runs among its files.
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
builder=("${as_root[@]}" buildah --storage-driver vfs --root "$scratch/images" --runroot "$scratch/images-run")
"${builder[@]}" build --quiet --format docker --isolation chroot --tag tidemark target/dist/image
files="$("${builder[@]}" mount "$("${builder[@]}" from --pull-never tidemark)")"
test "$("${as_root[@]}" stat --format %u "$files/var/lib/tidemark")" = 65532
# A container engine would bring these.
"${as_root[@]}" mkdir -p "$files/dev"
"${as_root[@]}" cp -a /dev/{null,random,urandom} "$files/dev"
inside=("${as_root[@]}" chroot --userspec 65532:65532 "$files" /usr/bin/tidemark)
background demo "${inside[@]}" demo --folder /var/lib/tidemark/demo
await "${inside[@]}" health --config /var/lib/tidemark/demo/tidemark.toml
address="$("${as_root[@]}" cat "$files/var/lib/tidemark/demo/data/address")"
curl --fail --silent "http://${address#http://}/sign-in" | grep --quiet Tidemark
echo "demo ran from the image's files, passed its health check and served the dashboard"
