# The dashboard in Chromium.
source .ci/background.sh
start_cloud --boot-time 20s

start_live_group
python3 .ci/browser.py "http://$address" "${HCLOUD_ENDPOINT%/v1}" "${started[-1]}"
