# An image that stands in for apachepulsar/pulsar in compose files and Testcontainers: docker build -t pulsarkit .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /pulsar/bin/ ./cmd/... && \
    cp -a release/bin conf LICENSE /pulsar/ && sh release/notices >/pulsar/NOTICES && \
    mkdir /pulsar/data /pulsar/logs && chmod -R g=u /pulsar

FROM alpine:3.22
# Start commands and health checks expect bash, curl and openssl. The user and the group are those of Pulsar's image, so its volumes' rights fit.
RUN apk add --no-cache bash ca-certificates curl openssl && adduser -D -H -h /pulsar -u 10000 -G root pulsar
COPY --from=build --chown=10000:0 /pulsar /pulsar
# Only the default of bindAddress changes, so one in a conf file or a variable still counts.
ENV PULSAR_PID_DIR=/pulsar/logs PULSAR_DEFAULT_BIND_ADDRESS=0.0.0.0 PATH=$PATH:/pulsar/bin
WORKDIR /pulsar
USER 10000
EXPOSE 6650 8080
CMD ["bin/pulsar", "standalone"]
