#!/bin/sh
# Usage: unacknowledged.sh MANAGEMENT_URL USER
# Prints the messages that the server TIDEMARK_SERVER_NAME has taken and not yet acknowledged.
set -eu

# On standard input, the password stays out of the list of processes.
channels="$(printf '%s:%s' "$2" "$(cat rabbitmq-password)" | jq --raw-input --raw-output '"user = " + tojson' |
    curl --config - --fail --silent --show-error \
        "$1/api/channels?columns=connection_details.peer_host,messages_unacknowledged")"

printf '%s' "$channels" | jq --exit-status '
    [env.TIDEMARK_SERVER_PRIVATE_IP, env.TIDEMARK_SERVER_PUBLIC_IPV4, env.TIDEMARK_SERVER_PUBLIC_IPV6] as $addresses
    | map(select(.connection_details.peer_host | . != null and IN($addresses[])) | .messages_unacknowledged)
    | if . == [] or any(. == null) then error("RabbitMQ shows no channel from this server") else add end'
