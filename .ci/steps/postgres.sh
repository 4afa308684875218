# The store's suite and two daemons against a real PostgreSQL. One test stops it, so they take turns.
source .ci/background.sh
source .ci/postgres.sh
start_postgres

cargo test --locked --test every_store --test binary -- --ignored --test-threads 1 postgres_ standby:: database::
