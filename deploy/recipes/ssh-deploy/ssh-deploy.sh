#!/bin/sh
# ssh-deploy.sh deploy   runs install.sh on the server, with the release as its argument
# ssh-deploy.sh forget   removes a deleted server's host key
set -eu

# Hetzner gives a deleted server's address to the next, so a host key is kept under the server's id.
# The first connection to a server trusts its key, and every later one checks it.
known_host="${STATE_DIRECTORY:-.}/known-hosts/${TIDEMARK_SERVER_ID:-none}"

case "$1" in
deploy)
    mkdir -p "$(dirname "$known_host")"
    # ssh hands its command to a shell, so the release is quoted for that one.
    release="$(printf '%s' "$TIDEMARK_RELEASE" | sed "s/'/'\\\\''/g")"
    exec ssh -o BatchMode=yes -o ConnectTimeout=10 -o StrictHostKeyChecking=accept-new \
        -o "UserKnownHostsFile=$known_host" "root@$TIDEMARK_SERVER_ADDRESS" \
        "script=\$(cat) && exec sh -c \"\$script\" install.sh '$release'" <install.sh >&2
    ;;
forget) rm -f "$known_host" ;;
*) exit 2 ;;
esac
