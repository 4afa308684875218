# Whole months of the real daemon, which take too long for `cargo test`.
set -euo pipefail

cargo test --locked --test rehearsals -- --ignored the_oldest_servers_stay
