# Nothing reads this file: the functions worker takes its settings from standalone.conf.
# It is here for the start commands that edit it.

workerId: standalone
workerHostname: localhost
pulsarFunctionsCluster: standalone
