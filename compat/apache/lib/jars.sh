# Sourced: where install puts Apache Pulsar. The version is that of pom.xml.
JARS=${XDG_CACHE_HOME:-$HOME/.cache}/apache-pulsar-4.0.8
