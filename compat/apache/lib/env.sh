# Sourced by the launchers: where the jars and the home are, and how the JVM starts.
set -eu
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
. "$HERE/lib/jars.sh"
[ -e "$JARS/ready" ] || { echo "Apache Pulsar is not installed: run $HERE/install" >&2; exit 1; }
: "${PULSAR_HOME:?set PULSAR_HOME to a scratch folder}"
mkdir -p "$PULSAR_HOME"/{conf,logs,bin}

JVM=(-cp "$JARS/lib/*" -Djava.net.preferIPv4Stack=true -Dio.netty.tryReflectionSetAccessible=true
  -Dlog4j.configurationFile="$HERE/lib/log4j2${QUIET:+-quiet}.properties" -Djava.util.logging.config.file=/dev/null
  -Dio.netty.machineId=02:00:00:00:00:01 -Dfile.encoding=UTF-8 -XX:-UsePerfData)
# 5.0 keeps a log line's values apart from its text.
[ "$APACHE_VERSION" != 5.0.1 ] || JVM+=("-Dlog.fields=%equals{ %X}{ {}}{}" --enable-native-access=ALL-UNNAMED)
export LC_ALL=C.UTF-8
for package in java.base/{java.io,java.nio,java.lang,java.util.zip,sun.net,jdk.internal.misc,jdk.internal.platform} \
  java.management/sun.management jdk.management/com.sun.management.internal; do
  JVM+=(--add-opens "$package=ALL-UNNAMED")
done

# By default the JVM is set for a quick start. AS_SHIPPED=1 gives the release's own settings: use it for every timing.
if [ -n "${AS_SHIPPED:-}" ]; then
  SERVER=(-Xms2g -Xmx2g -XX:MaxDirectMemorySize=4g -XX:+UseZGC -XX:+AlwaysPreTouch -XX:+PerfDisableSharedMem
    -Dio.netty.recycler.maxCapacityPerThread=4096)
  TOOL=(-Xmx128m -XX:MaxDirectMemorySize=128m -Dio.netty.leakDetection.level=disabled)
else
  SERVER=(-Xmx1g -XX:MaxDirectMemorySize=1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1)
  TOOL=(-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:SharedArchiveFile="$JARS/tools.jsa" -Xlog:disable)
fi

# settings NAME [FILE] writes lib/NAME.conf overlaid with FILE, one line a key, and prints the result's path.
settings() {
  local own=${2:-$PULSAR_HOME/conf/$1.conf} merged=$PULSAR_HOME/logs/$1.$$.conf
  { cat "$HERE/lib/$1.conf"; [ ! -e "$own" ] || cat "$own"; } |
    awk -F' *= *' '/^[A-Za-z]/ { line[$1] = $0 } END { for (key in line) print line[key] }' >"$merged"
  echo "$merged"
}

CLIENT_CONF=${PULSAR_CLIENT_CONF:-$PULSAR_HOME/conf/client.conf}
[ -e "$CLIENT_CONF" ] || CLIENT_CONF=$HERE/lib/client.conf

# tool CLASS ARG... runs one of the client tools from the home folder, as the release's scripts do.
tool() {
  local class=$1
  shift
  [ "$APACHE_VERSION" != 2.9.1 ] || { echo "2.9.1 is installed without its tools" >&2; exit 127; }
  cd "$PULSAR_HOME"
  exec java "${TOOL[@]}" "${JVM[@]}" "$class" "$CLIENT_CONF" "$@"
}
