# For `promtool test rules`. Nothing fires for 30 minutes, and then everything goes wrong.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="tidemark"}', values: 1x29 0x30 }
      - { series: 'tidemark_group_last_decision_timestamp_seconds{group="web"}', values: 0+60x29 1740x30 }
      - { series: 'tidemark_group_mode{group="web",mode="live"}', values: 1x60 }
      - { series: 'tidemark_group_floor{group="web"}', values: 2x60 }
      - { series: 'tidemark_group_counted{group="web"}', values: 2x29 1x30 }
      - { series: 'tidemark_group_held_back{group="web",cap="max"}', values: _x30 1x30 }
      - { series: 'tidemark_group_stale{group="web",metric="cpu"}', values: _x30 1x30 }
      - { series: 'tidemark_group_warning{group="web",code="brake"}', values: _x30 1x30 }
      - { series: 'tidemark_group_warning{group="web",code="schedule_passed"}', values: 1x60 }
      - { series: 'tidemark_project_budget_reserve{project="shop"}', values: 180x60 }
      - { series: 'tidemark_project_budget_remaining{project="shop",pool="general"}', values: 3000x29 100x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 29m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="TidemarkDown"}', value: 1 }
          - { labels: '{alertname="TidemarkNotDeciding"}', value: 1 }
          - { labels: '{alertname="TidemarkBelowFloor"}', value: 1 }
          - { labels: '{alertname="TidemarkHeldBack"}', value: 1 }
          - { labels: '{alertname="TidemarkMetricStale"}', value: 1 }
          - { labels: '{alertname="TidemarkWarning"}', value: 1 }
          - { labels: '{alertname="TidemarkBudgetSpent"}', value: 1 }

  - name: a job that was never configured counts as down
    input_series: []
    alert_rule_test:
      - alertname: TidemarkDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: tidemark, severity: critical }
            exp_annotations: { summary: Tidemark cannot be scraped. No group is scaled while it is down. }
