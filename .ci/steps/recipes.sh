# Each recipe against the real programs that it names, with a process for every simulated server.
set -euo pipefail

# The rig gives each server a host name and a disk of its own, which takes root. The tests mostly wait, so they run at once.
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root env PATH="$PATH" PYTHONDONTWRITEBYTECODE=1 pytest --quiet -p no:cacheprovider --numprocesses 4 --dist worksteal .ci/recipes
