{% import "shared.yaml" as shared %}
id: vpnbench-history
name: "vpnbench: History"
description: The latest alarm of `vpnbench watch`, and how the figures, the choice and the versions have changed from run to run.
# The charts fit their axes to the runs, so a wide range costs nothing.
time_range: { from: now-5y, to: now }
controls: {{ shared.controls("site vpn workload link") }}
panels:
  - {{ shared.links() }}
  - title: Is there an alarm?
    size: { w: 48, h: 8 }
    vega: {{ vega("check") }}
  - title: Has throughput changed? (Mbit/s)
    size: { w: 48, h: 15 }
    vega: {{ vega("trend", metric="throughput_mbps", load="full", absent=shared.no_transfer) }}
  - title: Has the idle round trip changed? (median, ms)
    size: { w: 24, h: 15 }
    vega: {{ vega("trend", metric="rtt_p50_ms", load="none", absent=shared.no_latency) }}
  - title: Has the CPU cost changed? (s/GB)
    size: { w: 24, h: 15 }
    vega: {{ vega("trend", metric="cpu_s_per_gb", load="", absent=shared.no_cpu) }}
  - title: What did each run recommend?
    description: Click a run to filter by it, and then follow a link at the top. A run of an earlier vpnbench names no choice.
    size: { w: 24, h: 16 }
    lens:
      <<: { {{ shared.table }} }
      filters: [{ field: event.dataset, equals: vpnbench.answer }]
      breakdowns:
        - {{ shared.newest_runs(200) }}
        - &site {{ shared.by("vpnbench.site", "Site") }}
        - {{ shared.by("vpnbench.link", "Link") }}
        # Lens has a row for a missing value only if it may also have one for "Other".
        - { <<: {{ shared.by("vpnbench.analysis.choose", "Choice") }}, include_missing_values: true, show_other_bucket: true }
      metrics: [{{ shared.ended() }}]
  - title: Which versions ran, and until when?
    size: { w: 24, h: 16 }
    lens:
      <<: { {{ shared.table }} }
      filters:
        - { field: event.dataset, equals: vpnbench.trial }
        - { field: vpnbench.status, equals: ok }
      breakdowns:
        - *site
        - { <<: {{ shared.by("vpnbench.vpn", "VPN") }}, exclude: [direct] }
        - {{ shared.by("vpnbench.implementation", "Version") }}
        - {{ shared.by("vpnbench.data_plane", "Data plane") }}
      metrics: [{{ shared.ended(False) }}]
