dashboard:
  id: vpnbench-history
  name: "vpnbench: History"
  description: Runs over time, by site and version.
  time_range: { from: now-1y, to: now }
  controls: *controls
  panels:
    - title: Throughput
      size: { w: 48, h: 14 }
      lens: &history
        <<: *over_time
        appearance: { missing_values: linear, show_as_dotted: true }
        filters: [{ field: event.dataset, equals: vpnbench.trial }, *measured, { exists: vpnbench.metrics.throughput_mbps }]
        breakdown:
          <<: *every
          fields: [vpnbench.site, vpnbench.label, vpnbench.implementation]
          label: Site, trial and version
        metrics: [{ <<: *mean, field: vpnbench.metrics.throughput_mbps, label: Mbit/s }]
    - title: Latency
      size: { w: 24, h: 14 }
      lens:
        <<: *history
        filters: [{ field: event.dataset, equals: vpnbench.trial }, *measured, { exists: vpnbench.metrics.rtt_mean_ms }]
        metrics: [{ <<: *mean, field: vpnbench.metrics.rtt_mean_ms, label: RTT ms }]
    - title: CPU per GB
      size: { w: 24, h: 14 }
      lens:
        <<: *history
        filters: [{ field: event.dataset, equals: vpnbench.trial }, *measured, { exists: vpnbench.metrics.cpu_s_per_gb }]
        metrics: [{ <<: *mean, field: vpnbench.metrics.cpu_s_per_gb, label: CPU-s/GB }]
    - title: Runs
      size: { w: 48, h: 20 }
      lens:
        <<: *table
        filters: *trials
        breakdowns:
          - { <<: *every, field: vpnbench.site, label: Site }
          - { <<: *by_run, size: 20, sort: { by: Last trial, direction: desc } }
          - *by_link
          - *by_workload
          - *by_target
          - { <<: *every, field: vpnbench.implementation, label: Version }
          - { <<: *every, field: agent.version, label: vpnbench }
        metrics:
          - { <<: *mean, field: vpnbench.metrics.throughput_mbps, label: Mbit/s }
          - { <<: *mean, field: vpnbench.metrics.rtt_mean_ms, label: RTT ms }
          - { <<: *mean, field: vpnbench.metrics.cpu_s_per_gb, label: CPU-s/GB }
          - { aggregation: max, field: "@timestamp", label: Last trial, appearance: { hidden: true } }
