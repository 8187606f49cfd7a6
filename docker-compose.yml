# The hub, and the Elastic stack. ./start.sh builds and starts what a plan needs, sets the variables,
# and runs each VPN inside with fresh keys.
name: vpnbench

x-container: &container
  # A container waits for the controller's shell, and ends soon after that shell's lease does.
  # The first one also waits for all the others to start, which takes minutes on a slow machine.
  command:
    - sh
    - -c
    - >-
      leased() { set -- /run/vpnbench-*; [ -e "$$1" ]; };
      for _ in $$(seq 600); do leased && break; sleep 1; done;
      while leased; do sleep 3; done
  # Keys live here, and so never on a disk.
  tmpfs: [/run]
  pull_policy: never
  stop_signal: SIGKILL
  labels:
    vpnbench: container

x-vpn: &vpn
  <<: *container
  cap_add: [NET_ADMIN]
  devices: [/dev/net/tun]

# iperf3 and mtr share a node's network but not its container, so that a node's CPU is its VPN's alone.
# They also see its processes, so that even the sampling happens outside it.
x-tools: &tools
  <<: *container
  image: vpnbench-direct:${VPNBENCH_IMAGE_TAG:-local}
  cap_add: [NET_ADMIN, NET_RAW]

x-build: &build
  network: ${VPNBENCH_BUILD_NETWORK:-default}
  args:
    BASE_IMAGE: ${VPNBENCH_BASE_IMAGE:-debian:13-slim}

x-stack: &stack
  profiles: [stack]
  networks: [stack-net]
  labels:
    vpnbench: stack
    vpnbench.stack: service

# Each check costs CPU on the machine that is being measured.
x-rarely: &rarely
  interval: 60s
  timeout: 10s
  start_period: 5m

services:
  wireguard-node:
    <<: *vpn
    labels: &wireguard { vpnbench: container, vpnbench.vpn: wireguard }
    image: &wireguard-image vpnbench-wireguard:${VPNBENCH_IMAGE_TAG:-local}
    build: { <<: *build, context: wireguard }
    networks: [vpn-net]
    ports:
      - ${PUBLISH_ON:-0.0.0.0}:${WIREGUARD_PORT:-51820}:51820/udp
  wireguard-tools:
    <<: *tools
    labels: *wireguard
    network_mode: service:wireguard-node
    pid: service:wireguard-node

  openvpn-node:
    <<: *vpn
    labels: &openvpn { vpnbench: container, vpnbench.vpn: openvpn }
    image: &openvpn-image vpnbench-openvpn:${VPNBENCH_IMAGE_TAG:-local}
    build: { <<: *build, context: openvpn }
    networks: [vpn-net]
    ports:
      - ${PUBLISH_ON:-0.0.0.0}:${OPENVPN_PORT:-1194}:1194/udp
      # For a target with transport = "tcp".
      - ${PUBLISH_ON:-0.0.0.0}:${OPENVPN_PORT:-1194}:1194/tcp
  openvpn-tools:
    <<: *tools
    labels: *openvpn
    network_mode: service:openvpn-node
    pid: service:openvpn-node

  ipsec-node:
    <<: *vpn
    labels: &ipsec { vpnbench: container, vpnbench.vpn: ipsec }
    image: &ipsec-image vpnbench-ipsec:${VPNBENCH_IMAGE_TAG:-local}
    build: { <<: *build, context: ipsec }
    networks: [vpn-net]
    ports:
      # Spokes dial the second: charon frames IKE differently off port 500, so a remapped 500 cannot work.
      - ${PUBLISH_ON:-0.0.0.0}:${IPSEC_IKE_PORT:-500}:500/udp
      - ${PUBLISH_ON:-0.0.0.0}:${IPSEC_PORT:-4500}:4500/udp
  ipsec-tools:
    <<: *tools
    labels: *ipsec
    network_mode: service:ipsec-node
    pid: service:ipsec-node

  tailscale-node:
    <<: *vpn
    labels: &tailscale { vpnbench: container, vpnbench.vpn: tailscale }
    image: &tailscale-image vpnbench-tailscale:${VPNBENCH_IMAGE_TAG:-local}
    build: { <<: *build, context: tailscale }
    networks: [vpn-net]
    ports:
      - ${PUBLISH_ON:-0.0.0.0}:${TAILSCALE_PORT:-41642}:41642/udp
      # The run's own control server and relay.
      - ${PUBLISH_ON:-0.0.0.0}:${TAILSCALE_PORT:-41642}:41642/tcp
  tailscale-tools:
    <<: *tools
    labels: *tailscale
    network_mode: service:tailscale-node
    pid: service:tailscale-node

  nebula-node:
    <<: *vpn
    labels: &nebula { vpnbench: container, vpnbench.vpn: nebula }
    image: &nebula-image vpnbench-nebula:${VPNBENCH_IMAGE_TAG:-local}
    build: { <<: *build, context: nebula }
    networks: [vpn-net]
    ports:
      - ${PUBLISH_ON:-0.0.0.0}:${NEBULA_PORT:-4242}:4242/udp
  nebula-tools:
    <<: *tools
    labels: *nebula
    network_mode: service:nebula-node
    pid: service:nebula-node

  # The baseline. iperf3 listens here only during a `direct` trial.
  direct-node:
    <<: *tools
    labels: { vpnbench: container, vpnbench.vpn: direct }
    build: { <<: *build, context: direct }
    networks: [vpn-net]
    ports:
      - ${PUBLISH_ON:-0.0.0.0}:${DIRECT_PORT:-5201}:5201/tcp
      - ${PUBLISH_ON:-0.0.0.0}:${DIRECT_PORT:-5201}:5201/udp

  # The spoke, when none is named.
  spoke-node:
    <<: *tools
    networks: [vpn-net]
  wireguard-spoke:
    <<: *vpn
    labels: *wireguard
    image: *wireguard-image
    network_mode: service:spoke-node
    pid: service:spoke-node
  openvpn-spoke:
    <<: *vpn
    labels: *openvpn
    image: *openvpn-image
    network_mode: service:spoke-node
    pid: service:spoke-node
  ipsec-spoke:
    <<: *vpn
    labels: *ipsec
    image: *ipsec-image
    network_mode: service:spoke-node
    pid: service:spoke-node
  tailscale-spoke:
    <<: *vpn
    labels: *tailscale
    image: *tailscale-image
    network_mode: service:spoke-node
    pid: service:spoke-node
  nebula-spoke:
    <<: *vpn
    labels: *nebula
    image: *nebula-image
    network_mode: service:spoke-node
    pid: service:spoke-node

  # What the services of a VPN that you add are made from (docs/architecture.md).
  any-vpn:
    <<: *vpn
    image: *wireguard-image
    profiles: [added]
  any-tools:
    <<: *tools
    profiles: [added]
  # Site to site, the host behind each gateway. It has no network but a cable to that gateway.
  any-site:
    <<: *tools
    network_mode: none
    profiles: [added]

  # The Elastic stack (docs/elastic.md). Elasticsearch and Kibana stay up until `vpnbench stack down`.
  elasticsearch:
    <<: *stack
    image: elastic/elasticsearch:${ELASTIC_VERSION:-8.19.21}
    environment:
      discovery.type: single-node
      xpack.license.self_generated.type: basic
      xpack.security.enabled: "true"
      # Its port is on loopback, so there is no TLS to set up.
      xpack.security.http.ssl.enabled: "false"
      xpack.security.transport.ssl.enabled: "false"
      # The usual watermarks are shares of the disk, and would lock a large one with many GB free.
      cluster.routing.allocation.disk.watermark.low: 2gb
      cluster.routing.allocation.disk.watermark.high: 1gb
      cluster.routing.allocation.disk.watermark.flood_stage: 500mb
      # Half of the limit, which is the most that Elastic advises. Its own Docker guide runs on 512 MB.
      ES_JAVA_OPTS: -Xms896m -Xmx896m
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:-}
    volumes:
      - elasticsearch-data:/usr/share/elasticsearch/data
      # Users in files need no set-up call, and are not tied to the volume.
      - ${VPNBENCH_STATE:-./elasticsearch}/roles.yml:/usr/share/elasticsearch/config/roles.yml:ro,z
      - ${VPNBENCH_STATE:-./elasticsearch}/users:/usr/share/elasticsearch/config/users:ro,z
      - ${VPNBENCH_STATE:-./elasticsearch}/users_roles:/usr/share/elasticsearch/config/users_roles:ro,z
    ports:
      - 127.0.0.1:${ELASTICSEARCH_PORT:-9200}:9200
    mem_limit: 1792m
    healthcheck:
      <<: *rarely
      test: curl -s http://localhost:9200 | grep -q 'missing authentication credentials'

  kibana:
    <<: *stack
    image: elastic/kibana:${ELASTIC_VERSION:-8.19.21}
    depends_on: [elasticsearch]
    environment:
      ELASTICSEARCH_HOSTS: http://elasticsearch:9200
      ELASTICSEARCH_USERNAME: vpnbench_kibana
      ELASTICSEARCH_PASSWORD: ${VPNBENCH_KIBANA_PASSWORD:-}
      XPACK_ENCRYPTEDSAVEDOBJECTS_ENCRYPTIONKEY: ${KIBANA_ENCRYPTION_KEY:-}
      XPACK_SECURITY_ENCRYPTIONKEY: ${KIBANA_ENCRYPTION_KEY:-}
      TELEMETRY_OPTIN: "false"
    ports:
      - 127.0.0.1:${KIBANA_PORT:-5601}:5601
    mem_limit: 2g
    healthcheck:
      <<: *rarely
      test: curl -fs http://localhost:5601/api/status

  # It lasts for one run, like the VPNs' containers.
  metricbeat:
    profiles: [stack]
    image: elastic/metricbeat:${ELASTIC_VERSION:-8.19.21}
    # The config belongs to whoever cloned the project, and not to the container's user.
    command: [--environment, container, --strict.perms=false, --path.data, /tmp]
    # Its group is that of the engine's socket.
    user: ${METRICBEAT_USER:-1000:0}
    network_mode: host
    cap_drop: [ALL]
    # SELinux lets no confined container open that socket.
    security_opt: [no-new-privileges:true, label=disable]
    environment:
      METRICBEAT_HOSTS: ${METRICBEAT_HOSTS:-}
      METRICBEAT_USERNAME: ${METRICBEAT_USERNAME:-}
      METRICBEAT_PASSWORD: ${METRICBEAT_PASSWORD:-}
      METRICBEAT_API_KEY: ${METRICBEAT_API_KEY:-}
      METRICBEAT_RUN_ID: ${METRICBEAT_RUN_ID:-}
      METRICBEAT_SITE: ${METRICBEAT_SITE:-}
      # Trusted beside the image's own authorities.
      SSL_CERT_FILE: /run/ca.pem
    volumes:
      - ${METRICBEAT_CONFIG:-./metricbeat/metricbeat.yml}:/usr/share/metricbeat/metricbeat.yml:ro
      - ${METRICBEAT_CA_FILE:-/dev/null}:/run/ca.pem:ro
      - ${METRICBEAT_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock:ro
      - /proc:/hostfs/proc:ro
    mem_limit: 256m
    healthcheck:
      <<: *rarely
      # It asks the running Metricbeat. `metricbeat test` would start a second one within the same limit.
      test: [CMD, curl, -fs, --unix-socket, /tmp/metricbeat.sock, http://localhost/]
    labels:
      vpnbench: container
      vpnbench.stack: metricbeat

volumes:
  elasticsearch-data:

networks:
  vpn-net:
    driver: bridge
    labels:
      vpnbench: network
  stack-net:
    labels:
      vpnbench: stack
