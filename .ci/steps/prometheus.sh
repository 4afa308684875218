# The pollers against the real Prometheus and the real node_exporter.
source .ci/background.sh
start_cloud

# The simulated servers have loopback addresses, so the exporter can stand in for the first two.
exporter_port="$(free_port)"
background exporter-1 prometheus-node-exporter --web.listen-address "127.2.0.1:$exporter_port"
background exporter-2 prometheus-node-exporter --web.listen-address "127.2.0.2:$exporter_port"
prometheus="127.0.0.1:$(free_port)"
cat >"$scratch/prometheus.yml" <<END
scrape_configs:
  - job_name: node
    scrape_interval: 1s
    static_configs: [{ targets: ["127.2.0.1:$exporter_port", "127.2.0.2:$exporter_port"] }]
END
background prometheus prometheus --config.file "$scratch/prometheus.yml" \
    --storage.tsdb.path "$scratch/tsdb" --web.listen-address "$prometheus"

cat >"$TIDEMARK_CONFIG" <<END
listen = "127.0.0.1:0"
[groups.web]
load_balancer = "web-lb"
preset = "custom"
scale_out = [
  { metric = "memory", above = 99, window = "2m" },
  { metric = "exporters", above = 99, window = "2m" },
  { metric = "scalar", above = 99, window = "2m" },
  { metric = "none", above = 99, window = "2m" },
  { metric = "several", above = 99, window = "2m" },
  { metric = "nan", above = 99, window = "2m" },
  { metric = "malformed", above = 99, window = "2m" },
]
[groups.web.metrics]
memory = { port = $exporter_port }
exporters = { prometheus = "http://$prometheus", query = 'sum(up{job=~"no.e|a&b"}) + 4' }
scalar = { prometheus = "http://$prometheus", query = "7.5", per_server = true }
none = { prometheus = "http://$prometheus", query = "no_such_series" }
several = { prometheus = "http://$prometheus", query = "up" }
nan = { prometheus = "http://$prometheus", query = "0 / 0" }
malformed = { prometheus = "http://$prometheus", query = "sum(" }
END
background daemon tidemark run "${clock[@]}"

status_is() { tidemark status web --output json | jq --exit-status "$1"; }
mean='(.last_decision.scale_out | map({ (.metric): .mean }) | add)'
cause='(.stale_metrics | map({ (.metric): .cause }) | add)'
in_use="$(awk '/MemTotal/ { total = $2 } /MemAvailable/ { print 100 * (1 - $2 / total) }' /proc/meminfo)"

await status_is "$mean | .exporters == 3 and .scalar == 7.5 and .memory > 0 and (.memory - $in_use | fabs) < 5"
await status_is "$cause | (.none | test(\"no value\")) and (.several | test(\"2 values\"))"
await status_is "$cause | (.nan | test(\"NaN\")) and (.malformed | test(\"parse error\"))"
echo "memory and six queries were read as expected"
