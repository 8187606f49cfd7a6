{#- What every Vega panel has: the latest run that matches, a caption, and a sentence in place of a chart that has no data. -#}
{% import "vega/parts.yaml" as parts with context %}
{% if false %}{% block is_found %}run{% endblock %}{% endif %}
$schema: https://vega.github.io/schema/vega/v5.json
padding: 8
# Kibana gives these two styles the colours of its light or dark theme.
config:
  style: { guide-label: { fontSize: 12 }, guide-title: { fontSize: 12 } }
  axis: { labelFontSize: 11, domain: false, tickSize: 3 }

signals:
  - { name: run, update: "length(data('runs')) ? data('runs')[0].run : null" }
  - { name: plan, update: "length(data('plans')) ? data('plans')[0]._source.vpnbench : {}" }
  - { name: dates, update: "length(data('plans')) ? data('plans')[0]._source.event : {}" }
  - { name: letters, update: "max(floor(width / 7.2), 20)" }
  - { name: captionLines, update: "{{ parts.wrapped('caption', 'letters') }}" }
  - { name: bottom, update: "height - (caption ? 15 * length(captionLines) + 6 : 0)" }
  {% block signals %}{% endblock %}

data:
  - name: reply
    url:
      "%context%": true
      "%timefield%": "@timestamp"
      index: {% for name in self.indices().split() %}vpnbench-{{ name }}*{{ "," * (not loop.last) }}{% endfor +%}
      body:
        size: 0
        aggs:
          runs:
            terms: { field: vpnbench.run_id, size: {% block newest_runs %}1{% endblock %}, order: { last: desc } }
            aggs:
              first: { min: { field: "@timestamp" } }
              last: { max: { field: "@timestamp" } }
              {% block of_run %}{% endblock %}
          {% block of_all %}{% endblock %}
  - name: runs
    source: reply
    transform:
      - { type: formula, as: runs, expr: "datum.aggregations ? datum.aggregations.runs.buckets : []" }
      - { type: flatten, fields: [runs], as: [run] }
  # The run's own document, also where the time range leaves out its start.
  - name: plans
    url:
      "%context%": true
      index: vpnbench-runs*
      body: { size: 500, sort: [{ "@timestamp": desc }], _source: { excludes: [vpnbench.record, host] } }
    format: { property: hits.hits }
    transform: [{ type: filter, expr: "run && datum._source.vpnbench.run_id == run.key" }]
  {% block data %}{% endblock %}

scales:
  # For documents that hold no colour.
  - { name: own, type: ordinal, domain: {{ colours | list | tojson }}, range: {{ colours.values() | list | tojson }} }
  {% block scales %}{% endblock %}

marks:
  - name: why_empty
    type: text
    style: guide-label
    encode:
      update:
        x: { signal: width / 2 }
        y: { signal: height / 2 - 20 }
        align: { value: center }
        fontSize: { value: 14 }
        lineHeight: { value: 20 }
        text:
          signal: >-
            {{ parts.wrapped("(" ~ self.is_found() ~ " ? whyEmpty : 'No run matches the filters in this time range.')", "min(floor(letters * 0.8), 110)") }}
  - name: caption
    type: text
    style: guide-label
    encode:
      update:
        y: { signal: "min(bottom + 17, height - 4)" }
        lineHeight: { value: 15 }
        text: { signal: "run && !whyEmpty ? captionLines : ''" }
  {% block marks %}{% endblock %}
