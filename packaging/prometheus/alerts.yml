# Alert rules for Bobbin. They hold for every scrape job whose name starts with "bobbin", one for each cluster.
groups:
  - name: bobbin
    rules:
      - alert: BobbinNoLeader
        expr: count by (job) (up{job=~"bobbin.*", role="manager"}) unless max by (job) (bobbin_raft_leader) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No manager leads. Containers run on, but nothing new starts until a majority is back."

      - alert: BobbinReplicaDiverged
        expr: bobbin_raft_refused_commands_total > 0
        labels: {severity: critical}
        annotations:
          summary: "Manager {{ $labels.instance }} refused a committed command, so its state differs. Keep its log, and replace it."

      - alert: BobbinNoNodes
        expr: sum by (job) (bobbin_nodes{state="ready"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No node can take containers. `bobbin node list` says why."

      - alert: BobbinManagerDown
        expr: up{job=~"bobbin.*", role="manager"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Manager {{ $labels.instance }} does not answer. Restart or replace it before another fails."

      - alert: BobbinManagerCutOff
        expr: bobbin_raft_has_leader == 0 and on (job) bobbin_raft_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Manager {{ $labels.instance }} does not hear from the leader. Check the Raft port."

      - alert: BobbinFrequentElections
        expr: max by (job) (changes(bobbin_raft_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "The managers keep holding elections. Check their disks, load and network."

      - alert: BobbinSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(bobbin_raft_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred takes over half a second, and every grant waits for one. Check the managers' disks."

      - alert: BobbinArtifactsMissing
        expr: bobbin_artifacts_missing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Manager {{ $labels.instance }} lacks artifacts and cannot fetch them. Check its disk and its log."

      - alert: BobbinNodeDown
        expr: up{job=~"bobbin.*", role="node"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} does not answer. Restart it, or `bobbin node remove` it."

      - alert: BobbinNodeDisconnected
        expr: bobbin_node_connected == 0 and on (job) bobbin_raft_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is up, but has no session with the leader. Its log says why."

      - alert: BobbinNodeUnhealthy
        expr: bobbin_node_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} has taken itself out. `bobbin node list` says why."

      - alert: BobbinDiskOut
        expr: bobbin_node_disk_healthy == 0 and on (job, instance) bobbin_node_healthy == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} works on without its disk {{ $labels.disk }}, which is full or broken."

      - alert: BobbinCorruptShuffle
        expr: increase(bobbin_node_shuffle_segments_total{result="corrupt"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} had corrupt map output. The maps ran again; check its disks and memory."

      - alert: BobbinKeeperDied
        expr: increase(bobbin_node_keeper_deaths_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The keeper of node {{ $labels.node }} died, and its containers with it. Check the kernel's log."

      - alert: BobbinQueueStalled
        expr: sum by (job, queue) (bobbin_queue_containers{state="pending"}) > 0 and sum by (job, queue) (bobbin_queue_containers{state="running"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has had work waiting and none running for half an hour. `bobbin app why` names the limit."

      - alert: BobbinTokenExpires
        expr: max by (job, kind) (bobbin_token_expiry_timestamp_seconds) - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} token expires within a week. Issue another, and revoke the old one."

      - alert: BobbinCertificateExpires
        expr: (bobbin_node_certificate_expiry_timestamp_seconds > 0) - time() < 30 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} has failed to renew its certificate, which expires within a month."
