"""Elasticsearch as a copy of run folders, Kibana, Metricbeat, and the stack that runs them."""
