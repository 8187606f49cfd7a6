# strongSwan, with kernel-libipsec for a kernel that has no ESP.
ARG BASE_IMAGE=debian:13-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        iproute2 libcharon-extra-plugins libstrongswan-standard-plugins strongswan-charon strongswan-swanctl \
    && rm -rf /var/lib/apt/lists/*
LABEL vpnbench=image
