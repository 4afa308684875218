#!/bin/sh
# Runs on the builder, with the release as $1. Leave the disk so that the application starts at boot.
set -eu

mkdir -p /opt/app
printf '%s\n' "$1" >/opt/app/release
