# A worker group against the real Prometheus, behind a password and a private CA.
source .ci/background.sh
start_cloud --no-load-balancer --servers 0 --load 0 --boot-time 20s
cd "$scratch" || exit

openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=authority -keyout ca.key -out ca.pem 2>/dev/null
openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=prometheus -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem 2>/dev/null
export PROM_PASSWORD=password-for-tests
hash="$(python3 -c 'import bcrypt, sys; print(bcrypt.hashpw(sys.argv[1].encode(), bcrypt.gensalt(4)).decode())' "$PROM_PASSWORD")"
cat >web.yml <<END
tls_server_config: { cert_file: cert.pem, key_file: key.pem }
basic_auth_users: { tidemark: "$hash" }
END

# publish LINE...: what Prometheus scrapes next.
mkdir series
publish() { printf '%s\n' "$@" >series/next && mv series/next series/jobs.prom; }
publish "jobs_waiting 0"
exporter="127.0.0.1:$(free_port)"
background exporter prometheus-node-exporter --web.listen-address "$exporter" \
    --collector.disable-defaults --collector.textfile --collector.textfile.directory series
cat >prometheus.yml <<END
scrape_configs: [{ job_name: jobs, scrape_interval: 200ms, static_configs: [{ targets: ["$exporter"] }] }]
END
prometheus="127.0.0.1:$(free_port)"
background prometheus prometheus --config.file prometheus.yml --web.config.file web.yml \
    --storage.tsdb.path tsdb --web.listen-address "$prometheus"

cat >"$TIDEMARK_CONFIG" <<END
listen = "127.0.0.1:0"
[prometheus.main]
url = "https://$prometheus"
username = "tidemark"
password_env = "PROM_PASSWORD"
ca_file = "ca.pem"
[groups.web]
members = "role=web"
mode = "live"
min = 0
preset = "target"
target = { metric = "queue", value = 10 }
metrics.queue = { prometheus = "main", query = "sum(jobs_waiting)" }
busy = { prometheus = "main", query = "jobs_running", label = "server" }
rate_cap = "off"
scale_in_step = "100%"
template = { image = "debian-13", server_type = "cx23", location = "fsn1" }
END
await tidemark check

# fails_with WORDS COMMAND...
fails_with() { ! "${@:2}" >refusal 2>&1 && grep --quiet "$1" refusal; }
fails_with 401 env PROM_PASSWORD=wrong tidemark check
grep --invert-match ca_file "$TIDEMARK_CONFIG" >without-ca.toml
fails_with certificate tidemark check --config without-ca.toml

background daemon tidemark run "${clock[@]}"
status_is() { tidemark status web --output json | jq --exit-status "$1"; }
await status_is '.size == 0 and .wakes != null'
publish "jobs_waiting 25"
await status_is '.counted == 3'

mapfile -t servers < <(status_is '.servers[].name' | tr -d '"')
publish "jobs_waiting 0" "jobs_running{server=\"${servers[0]}\"} 2" "jobs_running{server=\"${servers[1]}\"} 0"
await status_is '.size == 2 and (.warnings | any(.code == "busy_unknown"))'
status_is "[.servers[] | select(.phase == \"leaving\") | .name] == [\"${servers[1]}\"]" >/dev/null
tidemark replay --verify >/dev/null
echo "the queue woke three servers, and of a busy, an idle and an unknown one only the idle one was chosen"
