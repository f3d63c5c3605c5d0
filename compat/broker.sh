# Sourced by the runners. start_broker ours|apache [SETTING...] starts that broker on free loopback ports, in a scratch folder, until
# the runner exits. It exports SERVICE_URL, ADMIN_URL and RESTART_BROKER, a shell command. KEEP=1 keeps the folder and its logs.
COMPAT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

start_broker() {
  [[ $1 == ours || $1 == apache ]] || { echo "usage: $0 [ours|apache] [PART_OF_A_NAME...]" >&2; exit 2; }
  PULSAR_HOME=$(mktemp -d)
  export PULSAR_HOME
  unset "${!PULSAR_PREFIX_@}" PULSAR_STANDALONE_CONF PULSAR_PID_DIR PULSAR_LOG_DIR
  DAEMON=$PULSAR_HOME/bin/pulsar-daemon
  trap stop_broker EXIT
  if [ "$1" = ours ]; then
    go -C "$COMPAT/.." build -o "$DAEMON" ./cmd/pulsar-daemon
  else
    "$COMPAT/apache/install"
    DAEMON=$COMPAT/apache/bin/pulsar-daemon
  fi

  local service web bookie flags="-nfw -nss"
  read -r service web bookie < <(python3 -c '
import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]])')
  mkdir -p "$PULSAR_HOME/conf"
  cat >"$PULSAR_HOME/conf/standalone.conf" <<CONF
brokerServicePort=$service
webServicePort=$web
maxMessageSize=262144
keepAliveIntervalSeconds=4
acknowledgmentAtBatchIndexLevelEnabled=true
activeConsumerFailoverDelayTimeMillis=100
delayedDeliveryTickTimeMillis=100
brokerDeleteInactiveTopicsEnabled=false
CONF
  printf '%s\n' "${@:2}" >>"$PULSAR_HOME/conf/standalone.conf"
  if [ "$1" = apache ]; then
    flags+=" --bookkeeper-port $bookie"
    # As shipped, it accepts any change to a Protobuf schema that is not native.
    local checks=(org.apache.pulsar.broker.service.schema.{Json,Avro,Protobuf,ProtobufNative}SchemaCompatibilityCheck)
    (IFS=,; echo "schemaRegistryCompatibilityCheckers=${checks[*]}") >>"$PULSAR_HOME/conf/standalone.conf"
  fi
  export DAEMON SERVICE_URL=pulsar://localhost:$service ADMIN_URL=http://localhost:$web
  local start="\"\$DAEMON\" start standalone $flags >/dev/null"
  export RESTART_BROKER="\"\$DAEMON\" stop standalone >/dev/null && $start"
  eval "$start"
}

stop_broker() {
  [ ! -x "$DAEMON" ] || "$DAEMON" stop standalone -force >/dev/null
  if [ -n "${KEEP:-}" ]; then echo "The broker's files are in $PULSAR_HOME" >&2; else rm -rf "$PULSAR_HOME"; fi
}

# python_with REQUIREMENTS NAME installs those packages in the user's cache, once, and sets PYTHON.
python_with() {
  local venv=${XDG_CACHE_HOME:-$HOME/.cache}/pulsarkit-$2
  if ! cmp -s "$1" "$venv/installed.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "$1"
    cp "$1" "$venv/installed.txt"
  fi
  PYTHON=$venv/bin/python
}
