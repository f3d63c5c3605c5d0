#!/bin/sh
# Compose files and Testcontainers call this by the name of Pulsar's Python script.
exec "$(dirname "$0")/pulsar-daemon" apply-config-from-env "$@"
