#!/bin/sh
# Runs on a server, with the release as $1. It is also run with an earlier release, to turn back.
# Exit with 0 only once the application runs that release.
set -eu

mkdir -p /opt/app
printf '%s\n' "$1" >/opt/app/release
systemctl restart app
