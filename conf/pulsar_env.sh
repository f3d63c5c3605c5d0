# Nothing reads this file: there is no JVM to give options to.
# It is here for the start commands that edit it.

# PULSAR_MEM=
