#!/bin/sh
# nginx.sh route      reads Tidemark's list of servers, and gives it to nginx
# nginx.sh requests   prints how many requests nginx has had
set -eu

folder=/etc/nginx/tidemark

case "$1" in
route)
    mkdir -p "$folder"
    cd "$folder"
    # A run whose ssh was killed may still be going on here.
    exec 9>lock
    flock 9
    # Only addresses go into the file, so no server's name can be read as a setting.
    jq --raw-output '.servers[].address | if contains(":") then "[\(.)]" else . end | "server \(.):8080;"' >new
    if cmp --silent new loaded && cmp --silent new servers.conf; then
        exit
    fi
    # nginx can test a file only in its place, so one that fails is taken back.
    touch loaded
    cp new next && mv next servers.conf
    if ! /usr/sbin/nginx -t -q; then
        cp loaded servers.conf
        exit 1
    fi
    systemctl reload nginx 9>&-
    mv new loaded
    ;;
requests)
    curl --fail --silent --show-error http://127.0.0.1:8404/ | awk 'NR == 3 { print $3 }'
    ;;
*) exit 2 ;;
esac
