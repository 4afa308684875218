# Sourced after background.sh. start_postgres runs a server in a temporary folder on loopback, with TLS
# and a password. Its user is no superuser.

postgres_tools="$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort --version-sort | tail -n 1)"
cluster="$(mktemp -d)"
# PostgreSQL refuses to run as root.
as_owner=$([ "$(id -u)" = 0 ] && echo "runuser --user postgres --" || true)
trap '"$cluster/control" stop 2>/dev/null || true; rm -rf "$cluster"; clean_up' EXIT

start_postgres() {
    local port
    port="$(free_port)"
    (
        cd "$cluster" || exit
        openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=authority -keyout ca.key -out ca.pem 2>/dev/null
        openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=database -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem 2>/dev/null
        cat >control <<END
#!/bin/sh
cd "$cluster" && $as_owner "$postgres_tools/pg_ctl" --silent --wait --pgdata data --log log --mode fast "\$1"
END
        chmod +x control
        [ -z "$as_owner" ] || chown --recursive postgres .
        $as_owner "$postgres_tools/initdb" --no-sync --username postgres --auth-local trust --auth-host scram-sha-256 data >/dev/null
        cat >>data/postgresql.conf <<END
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = '$cluster'
ssl = on
ssl_cert_file = '$cluster/cert.pem'
ssl_key_file = '$cluster/key.pem'
END
        ./control start
        psql --quiet --host "$cluster" --port "$port" --username postgres \
            --command "CREATE ROLE tidemark LOGIN CREATEDB PASSWORD 'password-for-tests'" \
            --command "CREATE DATABASE tidemark OWNER tidemark"
    )
    export TEST_POSTGRES_URL="postgres://tidemark:password-for-tests@127.0.0.1:$port" TEST_POSTGRES_FOLDER="$cluster"
    export TEST_POSTGRES_TOOLS="$postgres_tools"
}
