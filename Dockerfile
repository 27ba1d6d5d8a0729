FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION"

# PostgreSQL is here for the private database, and for backup and restore.
# A data folder opens only with the major version that made it, so it is pinned.
FROM debian:trixie-slim
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates postgresql-17 tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin tallyhook \
    && install -d -o tallyhook -g tallyhook -m 0700 /data
COPY --from=build /src/tallyhook /usr/local/bin/tallyhook
COPY --from=build /src/internal/export/fonts/OFL.txt /usr/share/doc/tallyhook/LICENSE-FONT

USER 10001:10001
WORKDIR /data
ENV TALLYHOOK_LISTEN=0.0.0.0:8080 TALLYHOOK_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["tallyhook", "health"]
# tini reaps the processes that a crashed PostgreSQL leaves behind.
ENTRYPOINT ["tini", "--", "tallyhook"]
CMD ["serve"]
