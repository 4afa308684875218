# Each recipe against the real programs that it names, with a process for every simulated server.
set -euo pipefail

# The rig gives each server a host name and a disk of its own, which takes root.
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
rig() { $as_root env PATH="$PATH" PYTHONDONTWRITEBYTECODE=1 "$@"; }
pytest=(pytest --quiet -p no:cacheprovider)

# These mostly wait, so they run at once.
rig "${pytest[@]}" --numprocesses 4 --dist worksteal .ci/recipes/test_{github,rabbitmq,redis}.py

# These use fixed ports and paths, so each has a network and an /etc of its own.
tests="$(rig "${pytest[@]}" --collect-only .ci/recipes/test_{proxies,releases}.py | grep ::)"
for test in $tests; do
    rig bash .ci/recipes/isolated "${pytest[@]}" --capture no ".ci/recipes/${test##*/}"
done
