#!/bin/sh
# caddy.sh route      reads Tidemark's list of servers, and gives it to Caddy
# caddy.sh requests   prints how many requests Caddy has had
set -eu

config=/etc/caddy/Caddyfile

case "$1" in
route)
    # Only addresses go into the file, so no server's name can be read as a setting.
    servers="$(jq --raw-output '[.servers[].address | if contains(":") then "[\(.)]" else . end | "\(.):8080"] | join(" ")')"
    # Caddy needs an upstream, so an empty group gets one at which nothing listens.
    sed "s/SERVERS/${servers:-127.0.0.1:1}/" Caddyfile.in >"$config.new"
    if ! cmp --silent "$config.new" "$config"; then
        caddy validate --adapter caddyfile --config "$config.new" >&2
        mv "$config.new" "$config"
    fi
    # Caddy does nothing if it runs this configuration already.
    caddy reload --adapter caddyfile --config "$config" 2>"$config.log" || {
        cat "$config.log" >&2
        exit 1
    }
    ;;
requests)
    metrics="$(curl --fail --silent --show-error http://127.0.0.1:2019/metrics)"
    printf '%s\n' "$metrics" | awk '/^caddy_http_requests_total.*handler="reverse_proxy"/ { sum += $NF } END { printf "%.0f\n", sum }'
    ;;
*) exit 2 ;;
esac
