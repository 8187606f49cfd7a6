{#- A small chart over time for each `heading` of the data `points`, which also have `target`, `colour`, `isDirect`,
    `time`, `value`, `stretch` (the points that a line joins), `isChange`, `isWorse` and `tip`, and their chart's `start` and `end`.
    Charts with a later `latest` come first. -#}
{% extends "vega/frame.yaml" %}
{% import "vega/parts.yaml" as parts with context %}

{% block signals %}
  - { name: whyEmpty, update: "length(data('points')) ? '' : 'No trial has measured it yet. {{ absent }}'" }
  - { name: keyColumns, update: "max(floor(width / 130), 1)" }
  - { name: top, update: "16 * ceil(length(data('targets')) / keyColumns) + 8" }
  - { name: charts, update: "length(data('placed')) ? data('placed')[0].charts : 1" }
  - { name: mostColumns, update: "max(floor(width / 250), 1)" }
  - { name: rows, update: "clamp(ceil(charts / mostColumns), 1, max(floor((height - 36 - top) / 110), 1))" }
  - { name: columns, update: "min(ceil(charts / rows), mostColumns)" }
  - { name: chartWidth, update: width / columns - 64 }
  - { name: chartHeight, update: (bottom - top) / rows - 48 }
  - name: caption
    update: >-
      (charts > rows * columns ? (charts - rows * columns) + ' more charts do not fit: add a filter on link or workload. ' : '')
      + '{{ self.caption() }}'
{% endblock %}

{% block data %}
  {% block points %}{% endblock %}
  - {{ parts.targets("points") | indent(4) }}
  - name: placed
    source: points
    transform:
      - { type: formula, as: ofVpn, expr: "datum.isDirect ? null : datum.value" }
      - { type: formula, as: ofDirect, expr: "datum.isDirect ? datum.value : null" }
      - { type: joinaggregate, groupby: [heading], fields: [ofVpn, value, value, ofDirect], ops: [max, max, min, median], as: [ofVpns, ofAll, least, direct] }
      - { type: formula, as: to, expr: "max(isValid(datum.ofVpns) ? datum.ofVpns : datum.ofAll, 0) * 1.15 || 1" }
      - { type: formula, as: from, expr: "min(datum.least, 0)" }
      - { type: formula, as: note, expr: "datum.direct > datum.to ? 'direct: ' + {{ parts.figure('datum.direct') }} : ''" }
      - { type: lookup, from: targets, key: target, fields: [target], values: [colour, shape] }
      - { type: window, sort: { field: [latest, heading], order: [descending, ascending] }, ops: [dense_rank], as: [chart] }
      - { type: joinaggregate, fields: [chart], ops: [max], as: [charts] }
  - name: shown
    source: placed
    transform:
      - { type: filter, expr: datum.chart <= rows * columns }
      - { type: collect, sort: { field: [time] } }
{% endblock %}

{% block marks %}
  - {{ parts.key(0, 0) | indent(4) }}
  - type: group
    from: { facet: { name: own, data: shown, groupby: [chart, heading, note, start, end, from, to] } }
    encode:
      update:
        x: { signal: (datum.chart - 1) % columns * width / columns + 48 }
        y: { signal: floor((datum.chart - 1) / columns) * (bottom - top) / rows + top + 24 }
        width: { signal: chartWidth }
        height: { signal: chartHeight }
    data:
      - { name: inside, source: own, transform: [{ type: filter, expr: datum.value <= datum.to }] }
      - { name: worse, source: inside, transform: [{ type: filter, expr: datum.isWorse }] }
    scales:
      - { name: x, type: time, domain: [{ signal: parent.start }, { signal: parent.end }], range: [0, { signal: chartWidth }] }
      - { name: y, type: linear, domain: [{ signal: parent.from }, { signal: parent.to }], range: [{ signal: chartHeight }, 0] }
    axes:
      - { orient: left, scale: y, tickCount: 3, format: ",~r", labelLimit: 44, grid: true, gridScale: x }
      - {{ parts.time_axis("chartWidth") | indent(8) }}
    marks:
      - name: heading
        type: text
        style: guide-title
        encode: { update: { x: { value: -40 }, y: { value: -10 }, limit: { signal: chartWidth + 48 }, text: { signal: parent.heading }, tooltip: { signal: parent.heading } } }
      - name: direct
        type: text
        style: guide-label
        encode: { update: { x: { signal: chartWidth }, y: { value: 5 }, align: { value: right }, text: { signal: parent.note } } }
      - type: group
        from: { facet: { name: stretch, data: own, groupby: [target, stretch] } }
        marks:
          - name: line
            type: line
            from: { data: stretch }
            encode:
              update:
                x: { scale: x, field: time }
                y: { scale: y, signal: "min(datum.value, datum.to)" }
                defined: { signal: datum.value <= datum.to }
                stroke: { field: colour }
                strokeWidth: { value: 1.5 }
      - name: ring
        type: symbol
        from: { data: worse }
        encode: { update: { x: { scale: x, field: time }, y: { scale: y, field: value }, size: { value: 150 }, stroke: { value: "#C00000" }, fill: { value: transparent } } }
      - name: dot
        type: symbol
        from: { data: inside }
        encode:
          update:
            x: { scale: x, field: time }
            y: { scale: y, field: value }
            shape: { signal: "datum.isChange ? 'diamond' : datum.shape" }
            size: { signal: "datum.isChange ? 190 : 36" }
            fill: { field: colour }
            tooltip: { field: tip }
{% endblock %}
