# The running admin API against its own description, and its metrics against Prometheus's rules.
source .ci/background.sh
start_cloud

start_live_group
authorization="Authorization: Bearer $TIDEMARK_ADMIN_TOKEN"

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
