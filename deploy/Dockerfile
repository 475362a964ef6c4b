# Build it with deploy/build-image, or from the repository's root: docker build -f deploy/Dockerfile .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
# Set if the context already has a package for this base in build/packages, which is then used.
ARG PREBUILT
WORKDIR /moose
COPY scripts/install-packages scripts/
RUN [ -n "$PREBUILT" ] || scripts/install-packages
COPY . .
RUN [ -n "$PREBUILT" ] || { rm -rf build && scripts/package; }

FROM ${BASE}
COPY --from=build /moose/build/packages/moose-mpc_*.deb /tmp/
RUN useradd --uid 10001 --user-group --home-dir /var/lib/moose --shell /usr/sbin/nologin moose \
    && apt-get -qq update \
    && apt-get -qq install --yes --no-install-recommends /tmp/moose-mpc_*.deb >/dev/null \
    && rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt/* /var/cache/debconf/* /var/log/*
USER 10001:10001
WORKDIR /var/lib/moose
EXPOSE 50000
CMD ["moose-worker", "--config", "/etc/moose/worker.toml"]
