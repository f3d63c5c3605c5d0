# Sourced: which release of Apache Pulsar runs, where install puts it, and on which Java.
APACHE_VERSION=${APACHE_VERSION:-4.0.8}
JARS=${XDG_CACHE_HOME:-$HOME/.cache}/apache-pulsar-$APACHE_VERSION
case $APACHE_VERSION in
4.0.8) POM=pom.xml ;;
2.9.1) POM=pom-2.9.1.xml ;;
5.0.1) # It needs Java 21 or later: $APACHE_JAVA_HOME, else one that is installed beside the default, else PATH's.
  POM=pom-5.0.1.xml
  for jdk in "${APACHE_JAVA_HOME:-/none}" /usr/lib/jvm/*-2[1-9]-*; do
    [ ! -x "$jdk/bin/javac" ] || { PATH=$jdk/bin:$PATH; break; }
  done ;;
*) echo "APACHE_VERSION is 4.0.8, 5.0.1 or 2.9.1, not $APACHE_VERSION" >&2; exit 1 ;;
esac
