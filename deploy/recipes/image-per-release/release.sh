#!/bin/sh
# Usage: release.sh RELEASE
# Installs the release on the builder, makes an image of that, and replaces the group's servers with it.
set -eu
cd "$(dirname "$0")"

# ssh hands its command to a shell, so the release is quoted for that one.
release="$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"
ssh -o BatchMode=yes builder "script=\$(cat) && sh -c \"\$script\" install.sh '$release' && sync" <install.sh

image="$(tidemark snapshot web builder --yes)"
exec tidemark deploy --image "$image" --yes web -- "$1"
