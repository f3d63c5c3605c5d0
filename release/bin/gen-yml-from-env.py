#!/bin/sh
# Start commands call this by the name of Pulsar's Python script, to put PF_ variables into conf/functions_worker.yml.
# Nothing reads that file here, so this only says which variables have no effect.
for name in $(env | sed -n 's/^\(PF_[A-Za-z0-9_]*\)=.*/\1/p'); do
  echo "Warning: $name has no effect: the functions worker takes its settings from standalone.conf" >&2
done
