# The dashboard and the reports in Chromium. Arguments go to pytest.
source .ci/background.sh
source .ci/postgres.sh
start_postgres

DATABASE_URL="$TEST_POSTGRES_URL/tidemark" pytest -p no:cacheprovider --quiet .ci/browser "$@"
