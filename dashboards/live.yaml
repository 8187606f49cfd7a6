dashboard:
  id: vpnbench-live
  name: "vpnbench: Live"
  description: Throughput, containers and the host, on one time axis.
  time_range: { from: now-2h, to: now }
  settings: { sync: { cursor: true, tooltips: true, colors: true } }
  controls: *controls
  panels:
    - title: How to read this
      size: { w: 48, h: 7 }
      markdown:
        content: >-
          **A kernel VPN's container looks idle.** Kernel WireGuard, DCO and kernel ESP work in softirqs and
          kernel threads, which belong to no container. Look for them in the host's CPU.


          Metricbeat's panels fill every few seconds, and need a Compose hub. They know no workload or link, so those
          two controls empty them. The others fill between rounds, as nothing is published during a timed window.
    - title: Which trial was running
      size: { w: 48, h: 10 }
      lens:
        <<: *over_time
        type: bar
        mode: percentage
        filters: [&samples { field: event.dataset, equals: vpnbench.sample }, *measured]
        breakdown: *by_label
        metrics: [{ aggregation: count, label: Share of the time }]
    - title: Throughput
      size: { w: 48, h: 12 }
      lens:
        <<: *over_time
        filters:
          - *samples
          - *measured
          - { field: vpnbench.sample.metric, equals: throughput_mbps }
          - &in_window { field: vpnbench.sample.t, gt: 0.05 }
        breakdown: *by_label
        metrics: [{ <<: *mean, field: vpnbench.sample.value, label: Mbit/s }]
    - title: Each container's CPU (100% is one core)
      size: { w: 48, h: 12 }
      lens: &containers
        <<: *over_time
        appearance: { missing_values: linear }
        filters: [{ field: event.dataset, equals: docker.cpu }]
        breakdown: { <<: *every, field: container.name, label: Container }
        metrics: [{ <<: &share { aggregation: average, format: { type: percent } }, field: docker.cpu.total.pct, label: CPU }]
    - title: The host's CPU (100% is one core)
      size: { w: 48, h: 12 }
      lens:
        <<: *over_time
        appearance: { missing_values: linear }
        filters: [{ field: event.dataset, equals: system.cpu }]
        metrics:
          - { <<: *share, field: system.cpu.user.pct, label: User }
          - { <<: *share, field: system.cpu.system.pct, label: System }
          - { <<: *share, field: system.cpu.softirq.pct, label: Softirq }
          - { <<: *share, field: system.cpu.steal.pct, label: Steal }
    - title: Each core of the host
      size: { w: 48, h: 12 }
      lens:
        <<: *containers
        filters: [{ field: event.dataset, equals: system.core }]
        breakdown: { <<: *every, field: system.core.id, label: Core }
        metrics: [{ <<: *share, field: system.core.total.pct, label: Busy }]
    - title: Each container's memory
      size: { w: 48, h: 12 }
      lens:
        <<: *containers
        filters: [{ field: event.dataset, equals: docker.memory }]
        metrics: [{ <<: &bytes { aggregation: average, format: { type: bytes } }, field: docker.memory.usage.total, label: Memory }]
    - title: Each container's network, in bytes a second
      size: { w: 48, h: 12 }
      lens:
        <<: *containers
        filters: [{ field: event.dataset, equals: docker.network }]
        metrics:
          - { <<: *bytes, field: docker.network.in.bytes, label: In }
          - { <<: *bytes, field: docker.network.out.bytes, label: Out }
    - title: Each end's host CPU, by vpnbench's own meter
      size: { w: 48, h: 12 }
      lens:
        <<: *over_time
        filters: [*samples, *measured, { field: vpnbench.sample.metric, equals: host_cpu_pct }, *in_window]
        breakdown: { <<: *every, fields: [vpnbench.sample.node, vpnbench.label], label: End and trial }
        metrics: [{ <<: *mean, field: vpnbench.sample.value, label: "% of one core" }]
