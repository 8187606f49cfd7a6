# WireGuard's tools, and wireguard-go for a kernel that has no WireGuard.
ARG BASE_IMAGE=debian:13-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        iproute2 wireguard-go wireguard-tools \
    && rm -rf /var/lib/apt/lists/*
LABEL vpnbench=image
