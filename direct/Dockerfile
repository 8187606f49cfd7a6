# No VPN: the tools that make traffic, measure it and shape the link.
ARG BASE_IMAGE=debian:13-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        curl ethtool iperf3 iproute2 iputils-ping irtt mtr-tiny nftables nginx tcpdump \
    && rm -rf /var/lib/apt/lists/*
LABEL vpnbench=image
