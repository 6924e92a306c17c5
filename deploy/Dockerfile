# Every tenderbus binary and nats-server, run as a user without privileges. `make image` builds it.
ARG BUILDER=rust:1.95-trixie
ARG BASE=debian:trixie-slim

FROM ${BUILDER} AS build
LABEL tenderbus.stage=build
WORKDIR /src
COPY . .
# The context is either the repository, or a folder `prebuilt` of binaries from the host.
RUN set -eu; \
    if [ -d prebuilt ]; then mv prebuilt /out; exit; fi; \
    cargo build --locked --profile dist --workspace --exclude tenderbus-tests --bins; \
    scripts/get-nats-server /out trixie; \
    find target/dist -maxdepth 1 -type f -name 'tenderbus*' -perm -u+x -exec cp {} /out \;

FROM ${BASE}
COPY --from=build /out/ /usr/local/bin/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN mkdir /data && chown 65532:65532 /data
USER 65532:65532
ENV TENDERBUS_LOG_FORMAT=json
WORKDIR /data
CMD ["tenderbus", "--help"]
