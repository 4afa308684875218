# Prometheus alert rules. They expect the scrape job to be called "tidemark".
groups:
  - name: tidemark
    rules:
      - alert: TidemarkDown
        expr: up{job="tidemark"} == 0 or absent(up{job="tidemark"})
        for: 3m
        labels: { severity: critical }
        annotations: { summary: Tidemark cannot be scraped. No group is scaled while it is down. }

      - alert: TidemarkNotDeciding
        expr: time() - tidemark_group_last_decision_timestamp_seconds > 300
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.group }} has made no decision for 5 minutes." }

      - alert: TidemarkDatabaseAway
        expr: tidemark_store_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot use its database, and does not act." }

      - alert: TidemarkBelowFloor
        expr: tidemark_group_counted < tidemark_group_floor and on (group, instance) tidemark_group_mode{mode="live"}
        for: 15m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.group }} has fewer servers in service than its floor." }

      - alert: TidemarkHeldBack
        expr: tidemark_group_held_back and on (group, instance) tidemark_group_mode{mode="live"}
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.group }} needs servers that {{ $labels.cap }} withholds." }

      - alert: TidemarkMetricStale
        expr: tidemark_group_stale
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.group }} has no figure for {{ $labels.metric }}." }

      - alert: TidemarkWarning
        expr: tidemark_group_warning{code!~"schedule_passed|polling_stretched|not_deciding"}
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.group }} has the warning {{ $labels.code }}." }

      - alert: TidemarkBudgetSpent
        expr: tidemark_project_budget_remaining{pool="general"} <= ignoring (pool) tidemark_project_budget_reserve
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The API budget of {{ $labels.project }} is down to its reserve." }
