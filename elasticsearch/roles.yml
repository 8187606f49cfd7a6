# The least that vpnbench needs. The stack mounts this file; on your own cluster, make the same roles.

# Publishes runs, and reads them back. Importing the dashboards also takes the built-in `kibana_admin`.
vpnbench:
  cluster: [monitor, manage_index_templates]
  indices:
    - names: ["vpnbench-*"]
      privileges: [manage, index, read]

vpnbench_metricbeat:
  cluster: [monitor]
  indices:
    - names: [vpnbench-metricbeat]
      privileges: [auto_configure, create_doc]
