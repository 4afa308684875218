# The running admin API against its own description, and its metrics against Prometheus's rules.
source .ci/background.sh
start_cloud

address="127.0.0.1:$(free_port)"
cat >"$TIDEMARK_CONFIG" <<END
listen = "$address"
[groups.web]
load_balancer = "web-lb"
mode = "live"
template = { image = "debian-13" }
END
export TIDEMARK_ADMIN_TOKEN=admin-token
authorization="Authorization: Bearer $TIDEMARK_ADMIN_TOKEN"
background daemon tidemark run "${clock[@]}"
await curl --fail "http://$address/readyz"

curl --fail --silent --header "$authorization" "http://$address/metrics" | tee "$scratch/metrics" | promtool check metrics
grep '^tidemark_group_size{group="web",project="default"} 2' "$scratch/metrics"

cat >"$scratch/schemathesis.toml" <<END
[parameters]
"path.name" = "web"

[[operations]]
include-path = "/v1/projects/{name}"
parameters = { "path.name" = "default" }

# A schema cannot say which times, servers and sizes exist, or what the group's state forbids.
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "400", "404", "409", "412", "422"]
END
# The stream never ends, and has tests of its own.
(cd "$scratch" && schemathesis run "http://$address/openapi.json" --header "$authorization" \
    --exclude-path /v1/events/stream --max-examples 40 --seed 1)
tidemark replay --verify
