#!/bin/sh
# Takes the prefix, and then the files. Testcontainers for .NET calls it by this name.
exec "$(dirname "$0")/pulsar-daemon" apply-config-from-env --prefix "$@"
