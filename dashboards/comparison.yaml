dashboard:
  id: vpnbench-comparison
  name: "vpnbench: Comparison"
  description: Which VPN, by how much, and how sure that is.
  time_range: { from: now-30d, to: now }
  controls: *controls
  panels:
    - title: How to read this
      size: { w: 48, h: 5 }
      markdown:
        content: >-
          Choose one run. The table and the dots fill round by round, and leave out failed trials.
          Intervals and verdicts arrive when the run ends, from the same analysis as its report.
          `direct` is the bare link.
    - title: Means
      size: { w: 48, h: 18 }
      lens:
        <<: *table
        filters: *trials
        breakdowns:
          - *by_run
          - *by_link
          - *by_workload
          - *by_target
          - { <<: *every, field: vpnbench.data_plane, label: Data plane }
        metrics:
          - { aggregation: count, label: Trials }
          - { <<: *mean, field: vpnbench.metrics.throughput_mbps, label: Mbit/s }
          - { <<: *mean, field: vpnbench.metrics.rtt_mean_ms, label: RTT ms }
          - { <<: *mean, field: vpnbench.metrics.retransmits, label: Retransmits }
          - { <<: *mean, field: vpnbench.metrics.cpu_s_per_gb, label: CPU-s/GB }
    - title: Verdicts
      size: { w: 48, h: 18 }
      lens:
        <<: *table
        filters:
          - { field: event.dataset, equals: vpnbench.verdict }
          - &main { field: vpnbench.analysis.is_main, equals: true }
        breakdowns:
          - *by_run
          - *by_link
          - *by_workload
          - &by_metric { <<: *every, field: vpnbench.analysis.metric, label: Metric }
          - { <<: *every, field: vpnbench.analysis.pair, label: Pair }
          - { <<: *every, field: vpnbench.analysis.text, label: Verdict }
          - { <<: *every, field: vpnbench.analysis.effect, label: Effect (interval) }
        metrics:
          - { <<: *mean, field: vpnbench.analysis.p_adjusted, label: Adjusted p, format: { type: number, decimals: 4 } }
    - title: 95% intervals
      size: { w: 48, h: 18 }
      lens:
        <<: *table
        filters: [{ field: event.dataset, equals: vpnbench.summary }, *main]
        breakdowns: [*by_run, *by_link, *by_workload, *by_metric, *by_target]
        metrics:
          - { <<: *mean, field: vpnbench.analysis.mean, label: Mean }
          - { <<: *mean, field: vpnbench.analysis.ci95_low, label: From }
          - { <<: *mean, field: vpnbench.analysis.ci95_high, label: To }
    - title: Throughput
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.throughput_mbps, as: value }
            - filter: datum.value > 0
          encoding:
            <<: *rows
            x: { <<: *value, title: "Mbit/s, log scale", scale: { type: log } }
    - title: Latency
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.rtt_mean_ms, as: value }
            - filter: datum.value > 0
          encoding:
            <<: *rows
            x: { <<: *value, title: "Mean round trip (ms), log scale", scale: { type: log } }
    - title: Retransmits
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.retransmits, as: value }
            - filter: isValid(datum.value)
          encoding:
            <<: *rows
            x: { <<: *value, title: "Segments", scale: { type: sqrt } }
    - title: CPU per GB
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.cpu_s_per_gb, as: value }
            - filter: isValid(datum.value)
          encoding:
            <<: *rows
            x: { <<: *value, title: "CPU-s/GB above the baseline", scale: { type: linear } }
