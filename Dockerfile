FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /slipway ./cmd/slipway

FROM debian:12.12-slim
# curl is for the health check.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 10001 --create-home --home-dir /var/lib/slipway slipway
COPY --from=build /slipway /usr/local/bin/slipway
USER 10001
ENV SLIPWAY_STATE_DIR=/var/lib/slipway/state
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["curl", "-fsS", "http://127.0.0.1:9464/readyz"]
ENTRYPOINT ["slipway"]
CMD ["worker", "--metrics-listen", ":9464", "--log-format", "json"]
