# Hetzner's own client takes a server through its life in the simulated cloud.
source .ci/background.sh
start_cloud
python .ci/hcloud_client.py "$HCLOUD_ENDPOINT"
