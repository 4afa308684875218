# The tests of the binary that wait too long for `cargo test`: kills at chosen moments, a whole day, and 1,000 creates.
source .ci/background.sh
source .ci/postgres.sh
start_postgres

cargo test --locked --test binary -- --ignored crashes::
cargo test --locked --test binary -- --ignored --test-threads 1 queues:: descriptors::
