# Nebula, as the distribution builds it.
ARG BASE_IMAGE=debian:13-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends iproute2 nebula \
    && rm -rf /var/lib/apt/lists/*
LABEL vpnbench=image
