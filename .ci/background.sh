# Sourced by each step: a scratch folder, and programs that end with the step.
set -euo pipefail

scratch="$(mktemp -d)"
started=()
clean_up() {
    # Only those that still run: the id of one that has ended may be another program's by now.
    jobs -pr | xargs --no-run-if-empty kill 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap clean_up EXIT

# background NAME COMMAND...: its output goes to $scratch/NAME.out and NAME.err.
background() {
    local name="$1"
    shift
    "$@" >"$scratch/$name.out" 2>"$scratch/$name.err" &
    started+=("$!")
}

# await COMMAND...: repeats it until it succeeds, for a minute at most.
await() {
    for _ in $(seq 300); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.2
    done
    echo "gave up waiting for: $*" >&2
    tail -n 20 "$scratch"/*.err >&2
    return 1
}

clock=(--clock-speed 60 --clock-origin "$(date -u +%FT%TZ)")

# start_cloud FLAG...: a simulated Hetzner on a free port, named by HCLOUD_ENDPOINT.
start_cloud() {
    background cloud tidemark sim-cloud --listen 127.0.0.1:0 "${clock[@]}" "$@"
    await test -s "$scratch/cloud.out"
    HCLOUD_ENDPOINT="$(cat "$scratch/cloud.out")"
    export HCLOUD_ENDPOINT HCLOUD_TOKEN=simulated
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# A daemon with the live group web, listening at $address.
start_live_group() {
    address="127.0.0.1:$(free_port)"
    cat >"$TIDEMARK_CONFIG" <<END
listen = "$address"
[groups.web]
load_balancer = "web-lb"
mode = "live"
template = { image = "debian-13" }
END
    export TIDEMARK_ADMIN_TOKEN=admin-token TIDEMARK_READ_TOKEN=read-token
    background daemon tidemark run "${clock[@]}"
    await curl --fail "http://$address/readyz"
}

export TIDEMARK_CONFIG="$scratch/tidemark.toml"
