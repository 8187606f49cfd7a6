# Only what sets up Tailscale's interface. vpnbench builds tailscaled once, and sends it to each node.
ARG BASE_IMAGE=debian:13-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends iproute2 \
    && rm -rf /var/lib/apt/lists/*
LABEL vpnbench=image
