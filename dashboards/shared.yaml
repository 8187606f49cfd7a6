# Read before each dashboard's own file, which uses these anchors.
shared:
  controls: &controls
    - { type: options, data_view: vpnbench, label: Run, field: vpnbench.run_id }
    - { type: options, data_view: vpnbench, label: VPN, field: vpnbench.vpn }
    - { type: options, data_view: vpnbench, label: Workload, field: vpnbench.workload }
    - { type: options, data_view: vpnbench, label: Link, field: vpnbench.link }

  measured: &measured { field: vpnbench.status, equals: ok }
  trials: &trials [{ field: event.dataset, equals: vpnbench.trial }, *measured]

  # Every value, and no "Other", which would mix what must stay apart.
  every: &every { type: values, size: 100, show_other_bucket: false }
  by_run: &by_run { <<: *every, field: vpnbench.run_id, label: Run }
  by_link: &by_link { <<: *every, field: vpnbench.link, label: Link }
  by_workload: &by_workload { <<: *every, field: vpnbench.workload, label: Workload }
  by_target: &by_target { <<: *every, field: vpnbench.target, label: Target }
  by_label: &by_label { <<: *every, field: vpnbench.label, label: "Target, workload, link" }

  mean: &mean { aggregation: average, format: { type: number, decimals: 2 } }
  table: &table { type: datatable, data_view: vpnbench, paging: { enabled: true, page_size: 20 } }
  over_time: &over_time
    type: line
    data_view: vpnbench
    dimension: { type: date_histogram, field: "@timestamp", label: Time }
    legend: { visible: show, position: right, width: large }

  # Lens has no box plot. Each dot is a trial, and each row one target, workload and link.
  dots: &dots
    $schema: https://vega.github.io/schema/vega-lite/v5.json
    data:
      url:
        "%context%": true
        "%timefield%": "@timestamp"
        index: vpnbench-trials
        body:
          size: 10000
          sort: [{ "@timestamp": desc }]
          _source: [vpnbench.target, vpnbench.workload, vpnbench.link, vpnbench.metrics]
          post_filter: { term: { vpnbench.status: ok } }
      format: { property: hits.hits }
    layer:
      - mark: { type: boxplot, extent: min-max, opacity: 0.35 }
      - mark: { type: circle, size: 45, tooltip: true }
  row: &row
    calculate: "datum._source.vpnbench.workload + ', ' + datum._source.vpnbench.link + ': ' + datum._source.vpnbench.target"
    as: row
  target: &target { calculate: datum._source.vpnbench.target, as: target }
  rows: &rows
    y: { field: row, type: nominal, title: "", axis: { labelLimit: 320 } }
    color: { field: target, type: nominal, title: Target }
  value: &value { field: value, type: quantitative }

