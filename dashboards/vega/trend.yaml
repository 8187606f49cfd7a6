{#- One metric's mean in each run, on an axis that fits the runs. It takes what means.yaml takes. -#}
{% extends "vega/multiples.yaml" %}
{% import "vega/parts.yaml" as parts with context %}
{% block indices %}runs trials analysis{% endblock %}
{% block newest_runs %}200{% endblock %}
{% block caption %}Each dot is the mean of a run. A diamond marks a new version or data plane, and a red ring an alarm.{% endblock %}

{% block of_run %}
              site: { terms: { field: vpnbench.site, size: 1 } }
              testbed: { terms: { field: vpnbench.testbed, size: 1 } }
              worse:
                filter: { bool: { filter: [{{ parts.dataset("vpnbench.regression") }}, { term: { vpnbench.analysis.metric: {{ metric }} } }] } }
                aggs: { labels: { terms: { field: vpnbench.label, size: 100 } } }
              measured:
                filter: {{ parts.measured(metric, load) | indent(18) }}
                aggs:
                  labels:
                    terms: { field: vpnbench.label, size: 100 }
                    aggs:
                      mean: { avg: { field: vpnbench.metrics.{{ metric }} } }
                      version: { terms: { field: vpnbench.implementation, size: 1 } }
                      plane: { terms: { field: vpnbench.data_plane, size: 1 } }
{% endblock %}

{% block of_all %}
          all:
            filter: {{ parts.dataset("vpnbench.trial") }}
            aggs:
              labels: { terms: { field: vpnbench.label, size: 2000 }, aggs: { trials: {{ parts.trials(1) | indent(16) }} } }
{% endblock %}

{% block points %}
  - name: labels
    source: runs
    transform:
      - { type: filter, expr: datum.run.key == run.key }
      - { type: flatten, fields: [aggregations.all.labels.buckets], as: [label] }
      - { type: formula, as: about, expr: "datum.label.trials.hits.hits[0]._source.vpnbench" }
  - name: points
    source: runs
    transform:
      - { type: flatten, fields: [run.measured.labels.buckets], as: [label] }
      - { type: lookup, from: labels, key: label.key, fields: [label.key], values: [about] }
      - { type: filter, expr: datum.about }
      - { type: formula, as: site, expr: "datum.run.site.buckets[0].key" }
      - { type: formula, as: testbed, expr: "join(pluck(datum.run.testbed.buckets, 'key')) || 'other'" }
      - { type: joinaggregate, fields: [site, about.link], ops: [distinct, distinct], as: [sites, links] }
      - { type: joinaggregate, groupby: [site], fields: [testbed], ops: [distinct], as: [testbeds] }
      - type: formula
        as: heading
        expr: >-
          (datum.sites > 1 ? datum.site + ': ' : '') + (datum.testbeds > 1 ? datum.testbed + ': ' : '')
          + datum.about.workload + (datum.links > 1 ? ' on ' + datum.about.link : '')
      {{ parts.of_target() | indent(6) }}
      - { type: formula, as: time, expr: datum.run.first.value }
      - { type: formula, as: value, expr: datum.label.mean.value }
      - { type: formula, as: version, expr: "join(pluck(datum.label.version.buckets, 'key')) + ', ' + join(pluck(datum.label.plane.buckets, 'key'))" }
      - { type: window, groupby: [heading], sort: { field: [time] }, ops: [dense_rank], as: [turn] }
      - { type: window, groupby: [heading, target], sort: { field: [time] }, fields: [turn, time, version], ops: [lag, lag, lag], as: [lastTurn, lastTime, lastVersion] }
      - { type: formula, as: isChange, expr: "datum.lastTurn && datum.version != datum.lastVersion" }
      - { type: formula, as: isWorse, expr: "indexof(pluck(datum.run.worse.labels.buckets, 'key'), datum.label.key) >= 0" }
      - { type: formula, as: pause, expr: "datum.lastTurn ? datum.time - datum.lastTime : null" }
      - { type: joinaggregate, groupby: [heading], fields: [pause, time, time], ops: [median, min, max], as: [usualPause, earliest, latest] }
      - { type: formula, as: margin, expr: "(datum.latest - datum.earliest) * 0.03 || 86400000" }
      - { type: formula, as: start, expr: datum.earliest - datum.margin }
      - { type: formula, as: end, expr: datum.latest + datum.margin }
      # A line stops at a run that lacks its target, and where the runs themselves stopped.
      - { type: formula, as: begins, expr: "datum.turn - datum.lastTurn > 1 || datum.pause > 4 * datum.usualPause ? 1 : 0" }
      - { type: window, groupby: [heading, target], sort: { field: [time] }, fields: [begins], ops: [sum], as: [stretch] }
      - { type: formula, as: tip, expr: "{ title: datum.target, Mean: {{ parts.figure('datum.value') }}, Run: datum.run.key, Version: datum.version }" }
{% endblock %}
