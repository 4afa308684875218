# The dashboard in Chromium.
source .ci/background.sh
start_cloud --boot-time 20s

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
python3 .ci/browser.py "http://$address" "${HCLOUD_ENDPOINT%/v1}" "${started[-1]}"
