{#- Metricbeat's CPU and network figures for each VPN's container on the hub: a row each, on shared scales. -#}
{% extends "vega/frame.yaml" %}
{% import "vega/parts.yaml" as parts with context %}
{% block indices %}runs trials metricbeat{% endblock %}

{#- A short run gets every sample, whatever the time range. A longer one gets means that suit that range. -#}
{% macro series(dataset, first, second) %}
                        filter: { bool: { filter: [{{ parts.dataset(dataset) }}, { wildcard: { vpnbench.service: "*-node" } }] } }
                        aggs:
                          first: { avg: { field: {{ first }} } }
                          second: { avg: { field: {{ second }} } }
{% for name, buckets in {
    "samples": 'terms: { field: "@timestamp", size: 600, order: { _key: desc } }',
    "means": 'date_histogram: { field: "@timestamp", interval: { "%autointerval%": 400 }, min_doc_count: 1 }',
}.items() %}
                          {{ name }}: { {{ buckets }}, aggs: { first: { avg: { field: {{ first }} } }, second: { avg: { field: {{ second }} } } } }
{% endfor %}
{% endmacro %}

{% block of_run %}
              vpns:
                    terms: { field: vpnbench.vpn, size: 12, exclude: [direct], order: { _key: asc } }
                    aggs:
                      planes: { terms: { field: vpnbench.data_plane, size: 4 } }
                      colours: { terms: { field: vpnbench.colour, size: 1 } }
                      cpu:
{{ series("docker.cpu", "docker.cpu.total.pct", "docker.cpu.total.pct") }}
                      network:
{{ series("docker.network", "docker.network.in.bytes", "docker.network.out.bytes") }}
{% endblock %}

{% block signals %}
  - name: whyEmpty
    update: >-
      length(data('points')) ? '' : (plan.testbed && plan.testbed != 'compose'
      ? 'Metricbeat runs only beside a hub under Docker Compose, and the testbed of this run is ' + plan.testbed + '.'
      : 'Metricbeat has sent nothing for this run: it is still starting, the run goes without it, or a filter on workload or link hides its figures.')
      + ' So this panel and the four at the bottom are empty. The two below have the figures of vpnbench itself.'
  - name: caption
    update: >-
      (length(data('points')) < 10 * length(data('vpns')) && indata('series', 'isCoarse', true) ? 'Narrow the time range to this run to see its detail. ' : '')
      + 'A sample comes about every 2 s, so VPNs that take turns in shorter slices are busy together. '
      + 'A kernel data plane works outside its container, and shows only in the CPU of the host.'
  # One moment for all points, or a series that grows stale while it is drawn would be drawn as two.
  - { name: drawnAt, update: now() }
  - { name: left, value: 165 }
  - { name: chartWidth, update: (width - left - 71) / 2 }
  - { name: chartHeight, update: "(bottom - 44) / max(length(data('vpns')), 1) - 14" }
{% endblock %}

{% block data %}
  - name: vpns
    source: runs
    transform:
      - { type: flatten, fields: [run.vpns.buckets], as: [vpn] }
      - { type: filter, expr: datum.vpn.cpu.doc_count }
      - { type: window, ops: [row_number], as: [row] }
      - { type: formula, as: target, expr: datum.vpn.key }
      - { type: formula, as: colour, expr: "scale('own', datum.target) || join(pluck(datum.vpn.colours.buckets, 'key')) || '#CC79A7'" }
  - name: series
    source: vpns
    transform:
      - { type: formula, as: sides, expr: "['cpu', 'network']" }
      - { type: flatten, fields: [sides], as: [side] }
      - { type: formula, as: own, expr: "datum.side == 'cpu' ? datum.vpn.cpu : datum.vpn.network" }
      # A share of one core becomes percent, and bytes a second become Mbit/s.
      - { type: formula, as: factor, expr: "datum.side == 'cpu' ? 100 / 2 : 8 / 1e6" }
      - { type: formula, as: mean, expr: (datum.own.first.value + datum.own.second.value) * datum.factor }
      - { type: formula, as: isCoarse, expr: datum.own.samples.sum_other_doc_count > 0 }
      - { type: formula, as: buckets, expr: "datum.isCoarse ? datum.own.means.buckets : datum.own.samples.buckets" }
  - name: points
    source: series
    transform:
      - { type: flatten, fields: [buckets], as: [bucket] }
      - { type: formula, as: time, expr: datum.bucket.key }
      - { type: formula, as: value, expr: (datum.bucket.first.value + datum.bucket.second.value) * datum.factor }
      - { type: collect, sort: { field: [time] } }
      - { type: window, groupby: [row, side], sort: { field: [time] }, fields: [time], ops: [lag], as: [lastTime] }
      - { type: formula, as: pause, expr: "datum.lastTime ? datum.time - datum.lastTime : null" }
      - { type: joinaggregate, groupby: [side], fields: [pause, value], ops: [median, max], as: [usualPause, most] }
      - { type: formula, as: begins, expr: "datum.pause > 4 * datum.usualPause ? 1 : 0" }
      - { type: window, groupby: [row, side], sort: { field: [time] }, fields: [begins], ops: [sum], as: [stretch] }
      - { type: joinaggregate, groupby: [row, side], fields: [time], ops: [argmax], as: [newest] }
      - { type: formula, as: latest, expr: "drawnAt - datum.newest.time < 30000 ? datum.newest.value : null" }
{% endblock %}

{% block scales %}
  - { name: x, type: time, clamp: true, domain: { signal: "run ? [run.first.value, run.last.value + 1000] : [0, 1]" }, range: [0, { signal: chartWidth }] }
{% endblock %}

{% block marks %}
  - name: name
    type: text
    style: guide-title
    from: { data: vpns }
    encode:
      update:
        y: { signal: 24 + (datum.row - 1) * (chartHeight + 14) + chartHeight / 2 }
        fontSize: { value: 15 }
        limit: { signal: left - 50 }
        text: { field: target }
  - name: plane
    type: text
    style: guide-label
    from: { data: vpns }
    encode:
      update:
        y: { signal: 40 + (datum.row - 1) * (chartHeight + 14) + chartHeight / 2 }
        limit: { signal: left - 50 }
        text: { signal: "join(pluck(datum.vpn.planes.buckets, 'key'), ' ')" }
  - type: group
    from: { facet: { name: own, data: points, groupby: [row, side, most, mean, latest] } }
    encode:
      update:
        x: { signal: "left + (datum.side == 'cpu' ? 0 : chartWidth + 63)" }
        y: { signal: 24 + (datum.row - 1) * (chartHeight + 14) }
        width: { signal: chartWidth }
        height: { signal: chartHeight }
    signals:
      - { name: unit, update: "parent.side == 'cpu' ? '%' : ' Mbit/s'" }
      - { name: isLast, update: "parent.row == length(data('vpns'))" }
    # The figures stand above the highest point.
    scales: [{ name: y, type: linear, domain: [0, { signal: "max(parent.most, 1)" }], range: [{ signal: chartHeight }, 16] }]
    axes:
      - { orient: left, scale: y, tickCount: 2, format: ",~r", grid: true, gridScale: x }
      - {{ parts.time_axis("chartWidth", "isLast") | indent(8) }}
    marks:
      - name: heading
        type: text
        style: guide-title
        encode:
          update:
            y: { value: -10 }
            fontSize: { value: 13 }
            text: { signal: "parent.row > 1 ? '' : parent.side == 'cpu' ? 'CPU, in % of one core' : 'Network, received and sent, in Mbit/s'" }
      - name: figure
        type: text
        style: guide-label
        encode:
          update:
            x: { signal: chartWidth }
            y: { value: 10 }
            align: { value: right }
            text: { signal: "'mean ' + {{ parts.figure('parent.mean') }} + unit + (isValid(parent.latest) ? ', now ' + format(parent.latest, ',.0f') + unit : '')" }
      - type: group
        from: { facet: { name: stretch, data: own, groupby: [stretch] } }
        marks:
          - name: area
            type: area
            from: { data: stretch }
            encode:
              update:
                x: { scale: x, field: time }
                y: { scale: y, field: value }
                y2: { scale: y, value: 0 }
                fill: { field: colour }
                fillOpacity: { value: 0.9 }
{% endblock %}
