#!/bin/sh
# haproxy.sh route      reads Tidemark's list of servers, and gives it to HAProxy
# haproxy.sh requests   prints how many requests HAProxy has had
set -eu

config=/etc/haproxy/haproxy.cfg

case "$1" in
route)
    cp haproxy.cfg.in "$config.new"
    # Only numbers and addresses go into the file, so no server's name can be read as a setting.
    jq --raw-output '.servers[] | "    server s\(.id) \(if .address | contains(":") then "[\(.address)]" else .address end):8080 check"' >>"$config.new"
    if cmp --silent "$config.new" "$config"; then
        exit
    fi
    /usr/sbin/haproxy -c -f "$config.new" >&2
    mv "$config.new" "$config"
    # A file that the proxy has not loaded must not pass for current at the next run.
    systemctl reload haproxy || {
        echo "# not loaded" >>"$config"
        exit 1
    }
    ;;
requests)
    curl --fail --silent --show-error 'http://127.0.0.1:8404/;csv' | awk -F , '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == "req_tot") column = i }
        $1 == "web" && $2 == "FRONTEND" { print $column }'
    ;;
*) exit 2 ;;
esac
