# Each query of the Grafana dashboard, on the real Prometheus.
source .ci/background.sh
start_cloud
start_live_group

cat >"$scratch/prometheus.yml" <<END
scrape_configs:
  - job_name: tidemark
    scrape_interval: 500ms
    authorization: { credentials: $TIDEMARK_READ_TOKEN }
    # The second stands for a standby, which serves the same figures.
    static_configs:
      - { targets: ["$address"], labels: { instance: leader } }
      - { targets: ["$address"], labels: { instance: standby } }
END
prometheus="127.0.0.1:$(free_port)"
background prometheus prometheus --config.file "$scratch/prometheus.yml" \
    --storage.tsdb.path "$scratch/tsdb" --web.listen-address "$prometheus"

has_series() {
    curl --fail --silent "http://$prometheus/api/v1/query" --data-urlencode "query=$1" | jq --exit-status '.data.result != []'
}
# With both scraped, a query gives the series and the figures that it gives for one.
counts_once() {
    local of_one
    of_one="$(sed -E 's/(tidemark_[a-z_]+)\{/\1{instance="leader",/g; s/(tidemark_project_[a-z_]+)/\1{instance="leader"}/g' <<<"$1")"
    has_series "count($1) == count($of_one) and abs(sum($1) - sum($of_one)) <= 0.25 * abs(sum($of_one))"
}
await has_series 'count(tidemark_group_size) == 2'
mapfile -t queries < <(jq --raw-output '.panels[].targets[].expr' deploy/grafana.json)
test "${#queries[@]}" -gt 0
for query in "${queries[@]}"; do
    await counts_once "${query//\$group/web}"
done
echo "${#queries[@]} queries have series, and count a standby's once"
