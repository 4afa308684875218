# This build takes over from the binaries of earlier releases. They are built from the git history, which must
# reach back to them, and are kept in target/releases.
source .ci/background.sh
source .ci/postgres.sh

releases="$PWD/target/releases"

# build_release COMMIT: makes $releases/COMMIT/tidemark, unless it is there.
build_release() {
    local binary="$releases/$1/tidemark" work="$releases/$1/work"
    [ ! -x "$binary" ] || return 0
    rm -rf "$work"
    mkdir -p "$work/target/debug"
    git archive "$1" | tar --extract --directory "$work"
    # In one target folder, Cargo could take a release's crates for this build's. So the release gets its own, with
    # a copy of what is compiled of other people's crates.
    (cd target/debug && tar --create --format posix --exclude '*tidemark*' .fingerprint build deps/lib* deps/*.d) |
        tar --extract --directory "$work/target/debug"
    (cd "$work" && cargo build --locked --target-dir target --bin tidemark)
    mv "$work/target/debug/tidemark" "$binary"
    rm -rf "$work"
}

[ "$(git rev-parse --is-shallow-repository)" = false ] || git fetch --quiet --unshallow
cargo test --locked --test binary --no-run
build_release f07fbfe
build_release 39bd43c
export RELEASE_0_1="$releases/f07fbfe/tidemark" RELEASE_0_2="$releases/39bd43c/tidemark"

start_postgres
# The tests mostly wait for a simulated clock, so more of them run at once than there may be cores.
cargo test --locked --test binary -- --ignored --test-threads 6 \
    succession:: the_release_left the_release_wrote the_releases_commands
