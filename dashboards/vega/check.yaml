{#- What the latest check of `watch` said, for each site. Alarms come first. -#}
{% extends "vega/frame.yaml" %}
{% import "vega/parts.yaml" as parts with context %}
{% block indices %}runs analysis{% endblock %}
{% block is_found %}run || sites{% endblock %}

{% block of_all %}
          checks:
            filter: {{ parts.dataset("vpnbench.check") }}
            aggs:
              sites:
                terms: { field: vpnbench.site, size: 100 }
                aggs: { latest: { top_hits: { size: 1, sort: [{ "@timestamp": desc }], _source: [vpnbench.analysis] } } }
{% endblock %}

{% block signals %}
  - { name: sites, update: "length(data('checks'))" }
  - { name: whyEmpty, update: "''" }
  - { name: room, update: height - 24 }
  - name: caption
    update: >-
      !sites ? 'There is no check in this time range. `vpnbench watch` makes one, and says here whether the link has become worse.'
      : length(data('shown')) < length(data('paragraphs')) ? 'There is more: choose a site above, or open trend.html in its history.' : ''
{% endblock %}

{% block data %}
  - name: checks
    source: reply
    transform:
      - { type: formula, as: sites, expr: "datum.aggregations ? datum.aggregations.checks.sites.buckets : []" }
      - { type: flatten, fields: [sites], as: [site] }
      - { type: formula, as: said, expr: "datum.site.latest.hits.hits[0]._source.vpnbench.analysis" }
      - { type: formula, as: isAlarm, expr: "datum.said.verdict == 'alarm'" }
  - name: paragraphs
    source: checks
    transform:
      - { type: flatten, fields: [said.text], as: [sentence], index: number }
      - { type: formula, as: size, expr: "datum.number ? 13 : 15" }
      - { type: formula, as: text, expr: "(datum.number ? '' : datum.site.key + ': ') + datum.sentence" }
      - { type: formula, as: lines, expr: "{{ parts.wrapped('datum.text', 'max(floor((width - 12) / datum.size / (datum.number ? 0.54 : 0.62)), 20)') }}" }
      - { type: formula, as: needs, expr: "length(datum.lines) * datum.size * 1.35 + 5" }
  - name: shown
    source: paragraphs
    transform:
      - { type: filter, expr: "sites == 1 || datum.number < 2" }
      - { type: window, sort: { field: [isAlarm, site.key, number], order: [descending, ascending, ascending] }, fields: [needs], ops: [sum], as: [end] }
      - { type: filter, expr: datum.end <= room }
{% endblock %}

{% block marks %}
  - name: paragraph
    type: text
    style: guide-title
    from: { data: shown }
    encode:
      update:
        x: { value: 12 }
        y: { signal: datum.end - datum.needs }
        baseline: { value: top }
        fontSize: { field: size }
        lineHeight: { signal: datum.size * 1.35 }
        fontWeight: { signal: "datum.number ? 'normal' : 'bold'" }
        text: { field: lines }
  - name: status
    type: rect
    from: { data: shown }
    encode:
      update:
        width: { value: 4 }
        y: { signal: datum.end - datum.needs }
        height: { field: needs }
        fill: { signal: "datum.isAlarm ? '#C00000' : '#8c959f'" }
{% endblock %}
