# Each query of the Grafana dashboard, on the real Prometheus.
source .ci/background.sh
start_cloud
start_live_group

cat >"$scratch/prometheus.yml" <<END
scrape_configs:
  - job_name: tidemark
    scrape_interval: 500ms
    authorization: { credentials: $TIDEMARK_READ_TOKEN }
    static_configs: [{ targets: ["$address"] }]
END
prometheus="127.0.0.1:$(free_port)"
background prometheus prometheus --config.file "$scratch/prometheus.yml" \
    --storage.tsdb.path "$scratch/tsdb" --web.listen-address "$prometheus"

has_series() {
    curl --fail --silent "http://$prometheus/api/v1/query" --data-urlencode "query=$1" | jq --exit-status '.data.result != []'
}
mapfile -t queries < <(jq --raw-output '.panels[].targets[].expr' deploy/grafana.json)
test "${#queries[@]}" -gt 0
for query in "${queries[@]}"; do
    await has_series "${query//\$group/web}"
done
echo "${#queries[@]} queries have series"
