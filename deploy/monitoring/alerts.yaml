# A Prometheus rule file. With the Prometheus operator, it is the spec of a PrometheusRule.
groups:
  - name: dynamicctl
    rules:
      - alert: DynamicctlNoLeader
        expr: absent(dynamicctl_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dynamicctl is leading, so nothing is reconciled.
      - alert: DynamicctlShardHasNoLeader
        # A shard that was taken away on purpose fires for a day.
        expr: max by (shard) (max_over_time(dynamicctl_leader[1d])) unless max by (shard) (dynamicctl_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dynamicctl leads the shard "{{ $labels.shard }}", so its parents are not reconciled.
      - alert: DynamicctlRuleInvalid
        expr: max(dynamicctl_rule_errors) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A rule does not load, cannot be put in force, or may not watch one of its kinds.
          description: The log gives the cause. Try `dynamicctl check`, and compare the roles with `dynamicctl rbac`.
      - alert: DynamicctlParentsNotReady
        expr: sum by (rule) (dynamicctl_parents{ready="false"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} parents of rule {{ $labels.rule }} are not ready."
          description: "`dynamicctl explain KIND/NAME` names what blocks each."
      - alert: DynamicctlQueueBacklog
        expr: max(dynamicctl_queue_depth) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Parents change faster than dynamicctl reconciles them.
      - alert: DynamicctlFetchFailing
        # An hour spans several retries at the longest back-off.
        expr: >-
          sum by (rule, input) (increase(dynamicctl_http_requests_total{status!="2xx"}[1h])) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests for input {{ $labels.input }} of rule {{ $labels.rule }} keep failing.
