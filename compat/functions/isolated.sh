# Sourced. isolated SCRIPT ARG... installs what functions need in the user's cache, builds our programs, and runs a
# Python script that uses harness.py. The script has a network and a process space of its own: the usual ports are free,
# and nothing outlives it.
FUNCTIONS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
. "$FUNCTIONS/../broker.sh"
. "$FUNCTIONS/../apache/lib/jars.sh"

isolated() {
  "$COMPAT/apache/install"
  if [ ! -e "$JARS-functions/java-instance.jar" ]; then
    mkdir -p "$JARS-functions"
    (cd "$JARS-functions" &&
      mvn -B -q dependency:copy -Dartifact=org.apache.pulsar:pulsar-functions-runtime-all:4.0.8 -DoutputDirectory=. &&
      mv pulsar-functions-runtime-all-4.0.8.jar java-instance.jar)
  fi
  python_with "$FUNCTIONS/requirements.txt" functions
  OURS=$(mktemp -d)
  trap 'rm -rf "$OURS"' EXIT
  CGO_ENABLED=0 go -C "$COMPAT/.." build -o "$OURS/" ./cmd/...
  local spaces=(--net --pid --fork --kill-child --mount-proc)
  [ "$(id -u)" = 0 ] || spaces+=(--map-root-user)
  # bash stays, to reap the orphans.
  OURS=$OURS PATH=${PYTHON%/*}:$PATH PYTHONPATH=$FUNCTIONS PYTHONDONTWRITEBYTECODE=1 \
    unshare "${spaces[@]}" bash -c 'ip link set lo up && python3 -u "$@"; exit' - "$@"
}
