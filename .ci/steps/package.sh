# The package's contents, its unit and its alert rules. Nothing is installed on this machine.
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
