# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy cluster, a restart and a failover raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="bobbin", role="manager", instance="m1"}', values: 1x5 0 1x60}
      - {series: 'up{job="bobbin", role="manager", instance="m2"}', values: 1x67}
      - {series: 'up{job="bobbin", role="node", node="n1"}', values: 1x3 0x3 1x60}
      - {series: 'up{job="other", role="manager"}', values: 0x67}
      - {series: 'bobbin_raft_leader{job="bobbin", instance="m1"}', values: 1x5 stale 0x60}
      - {series: 'bobbin_raft_leader{job="bobbin", instance="m2"}', values: 0x6 1x60}
      - {series: 'bobbin_raft_has_leader{job="bobbin", instance="m2"}', values: 1x5 0 1x60}
      - {series: 'bobbin_raft_term{job="bobbin", instance="m2"}', values: 2x5 3 4x60}
      - {series: 'bobbin_raft_refused_commands_total{job="bobbin"}', values: 0x67}
      - {series: 'bobbin_raft_commit_seconds_bucket{job="bobbin", le="0.016"}', values: 0+100x67}
      - {series: 'bobbin_raft_commit_seconds_bucket{job="bobbin", le="+Inf"}', values: 0+100x67}
      - {series: 'bobbin_nodes{job="bobbin", state="ready"}', values: 1x3 0x3 1x60}
      - {series: 'bobbin_queue_containers{job="bobbin", queue="q", state="pending"}', values: 900x67}
      - {series: 'bobbin_queue_containers{job="bobbin", queue="q", state="running"}', values: 1x67}
      - {series: 'bobbin_node_certificate_expiry_timestamp_seconds{job="bobbin", node="n1"}', values: 0x20 9999999x47}
      - {series: 'bobbin_token_expiry_timestamp_seconds{job="bobbin", kind="user"}', values: 9999999x67}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: a lost quorum raises one alarm, not one for each node
    interval: 1m
    input_series:
      - {series: 'up{job="bobbin", role="manager", instance="m1"}', values: 0x10}
      - {series: 'up{job="bobbin", role="manager", instance="m2"}', values: 1x10}
      - {series: 'bobbin_raft_leader{job="bobbin", instance="m2"}', values: 0x10}
      - {series: 'bobbin_raft_has_leader{job="bobbin", instance="m2"}', values: 0x10}
      - {series: 'bobbin_node_connected{job="bobbin", node="n1"}', values: 0x10}
      - {series: 'up{job="bobbin-dark", role="manager", instance="m9"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BobbinNoLeader", job="bobbin"}', value: 1}
          - {labels: '{alertname="BobbinNoLeader", job="bobbin-dark"}', value: 1}
          - {labels: '{alertname="BobbinManagerDown", job="bobbin"}', value: 1}
          - {labels: '{alertname="BobbinManagerDown", job="bobbin-dark"}', value: 1}

  - name: trouble among the managers
    interval: 1m
    input_series:
      - {series: 'bobbin_raft_leader{job="bobbin", instance="m1"}', values: 1x40}
      - {series: 'bobbin_raft_has_leader{job="bobbin", instance="m2"}', values: 0x40}
      - {series: 'bobbin_raft_term{job="bobbin", instance="m1"}', values: 1+1x40}
      - {series: 'bobbin_raft_refused_commands_total{job="bobbin", instance="m3"}', values: 0 1x39}
      - {series: 'bobbin_raft_commit_seconds_bucket{job="bobbin", le="0.512"}', values: 0+90x40}
      - {series: 'bobbin_raft_commit_seconds_bucket{job="bobbin", le="1.024"}', values: 0+100x40}
      - {series: 'bobbin_raft_commit_seconds_bucket{job="bobbin", le="+Inf"}', values: 0+100x40}
      - {series: 'bobbin_artifacts_missing{job="bobbin", instance="m3"}', values: 2x40}
      - {series: 'bobbin_nodes{job="bobbin", state="ready"}', values: 0x40}
      - {series: 'bobbin_queue_containers{job="bobbin", queue="q", state="pending"}', values: 1x40}
      - {series: 'bobbin_queue_containers{job="bobbin", queue="q", state="running"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="BobbinManagerCutOff", instance="m2"}', value: 1}
          - {labels: '{alertname="BobbinReplicaDiverged", instance="m3"}', value: 1}
          - {labels: '{alertname="BobbinArtifactsMissing", instance="m3"}', value: 1}
          - {labels: '{alertname="BobbinFrequentElections"}', value: 1}
          - {labels: '{alertname="BobbinSlowCommits"}', value: 1}
          - {labels: '{alertname="BobbinNoNodes"}', value: 1}
          - {labels: '{alertname="BobbinQueueStalled"}', value: 1}

  - name: trouble on the nodes
    interval: 1m
    input_series:
      - {series: 'bobbin_raft_leader{job="bobbin", instance="m1"}', values: 1x20}
      - {series: 'up{job="bobbin", role="node", node="n1"}', values: 0x20}
      - {series: 'bobbin_node_connected{job="bobbin", node="n2"}', values: 0x20}
      - {series: 'bobbin_node_healthy{job="bobbin", instance="3", node="n3"}', values: 0x20}
      - {series: 'bobbin_node_disk_healthy{job="bobbin", instance="3", node="n3", disk="0"}', values: 0x20}
      - {series: 'bobbin_node_healthy{job="bobbin", instance="4", node="n4"}', values: 1x20}
      - {series: 'bobbin_node_disk_healthy{job="bobbin", instance="4", node="n4", disk="1"}', values: 0x20}
      - {series: 'bobbin_node_shuffle_segments_total{job="bobbin", node="n5", result="corrupt"}', values: 0 1x19}
      - {series: 'bobbin_node_keeper_deaths_total{job="bobbin", node="n6"}', values: 0 1x19}
      - {series: 'bobbin_node_certificate_expiry_timestamp_seconds{job="bobbin", node="n7"}', values: 3600x20}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BobbinNodeDown", node="n1"}', value: 1}
          - {labels: '{alertname="BobbinNodeDisconnected", node="n2"}', value: 1}
          - {labels: '{alertname="BobbinNodeUnhealthy", node="n3"}', value: 1}
          - {labels: '{alertname="BobbinDiskOut", node="n4"}', value: 1}
          - {labels: '{alertname="BobbinCorruptShuffle", node="n5"}', value: 1}
          - {labels: '{alertname="BobbinKeeperDied", node="n6"}', value: 1}
          - {labels: '{alertname="BobbinCertificateExpires", node="n7"}', value: 1}

  - name: a token that runs out is named
    interval: 1m
    input_series:
      - {series: 'bobbin_token_expiry_timestamp_seconds{job="bobbin", kind="join"}', values: 300000x5}
      - {series: 'bobbin_token_expiry_timestamp_seconds{job="bobbin", kind="user"}', values: 900000x5}
    alert_rule_test:
      - alertname: BobbinTokenExpires
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bobbin, kind: join, severity: warning}
            exp_annotations: {summary: "A join token expires within a week. Issue another, and revoke the old one."}
