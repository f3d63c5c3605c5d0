# Nothing reads this file: the variable PULSAR_LOG_LEVEL sets the level of the bundled broker's log.
# It is here for the start commands that edit it.

Configuration:
  Loggers:
    Root:
      level: info
