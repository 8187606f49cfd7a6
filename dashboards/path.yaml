dashboard:
  id: vpnbench-path
  name: "vpnbench: Path quality"
  description: Latency idle and loaded, loss, jitter and hops.
  time_range: { from: now-30d, to: now }
  controls: *controls
  panels:
    - title: How to read this
      size: { w: 48, h: 5 }
      markdown:
        content: >-
          The `latency` workload is the idle path, and `tcp-*` the same path under load. Loss at a hop short of
          the last is often a router that limits its replies, and not loss of traffic.
    - title: Median round trip, idle and loaded
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.rtt_p50_ms, as: value }
            - filter: datum.value > 0
          encoding:
            <<: *rows
            x: { <<: *value, title: "ms, log scale", scale: { type: log } }
    - title: 99th percentile, idle and loaded
      size: { w: 24, h: 16 }
      vega:
        spec:
          <<: *dots
          transform:
            - *row
            - *target
            - { calculate: datum._source.vpnbench.metrics.rtt_p99_ms, as: value }
            - filter: datum.value > 0
          encoding:
            <<: *rows
            x: { <<: *value, title: "ms, log scale", scale: { type: log } }
    - title: Loss
      size: { w: 24, h: 14 }
      lens: &bars
        type: bar
        mode: unstacked
        data_view: vpnbench
        filters: *trials
        dimension: { <<: *every, fields: [vpnbench.workload, vpnbench.link], label: Workload and link }
        breakdown: *by_target
        metrics: [{ <<: *mean, field: vpnbench.metrics.loss_pct, label: Loss % }]
    - title: Jitter
      size: { w: 24, h: 14 }
      lens:
        <<: *bars
        metrics: [{ <<: *mean, field: vpnbench.metrics.jitter_ms, label: Jitter ms }]
    - title: mtr's hops
      size: { w: 48, h: 18 }
      lens:
        <<: *table
        filters: [{ field: event.dataset, equals: vpnbench.hop }, *measured]
        breakdowns:
          - *by_run
          - *by_link
          - *by_workload
          - *by_target
          - { <<: *every, field: vpnbench.hop.number, label: Hop, sort: { by: Hop number, direction: asc } }
          - { <<: *every, field: vpnbench.hop.address, label: Address }
        metrics:
          - { aggregation: min, field: vpnbench.hop.number, label: Hop number, appearance: { hidden: true } }
          - { <<: *mean, field: vpnbench.hop.rtt_mean_ms, label: RTT ms }
          - { <<: *mean, field: vpnbench.hop.rtt_p99_ms, label: 99th percentile ms }
          - { <<: *mean, field: vpnbench.hop.loss_pct, label: Loss % }
