package home

import "strings"

// addSystemProperties fills in the settings that an Apache Pulsar broker is given as -Dname=value in PULSAR_EXTRA_OPTS.
func addSystemProperties(values map[string]string, options string) {
	keys := map[string]string{
		"-Djava.security.auth.login.config": "saslJaasConfFilePath", "-Dathenz.athenz_conf": "athenzConfFilePath",
		"-Dpulsar.athenz.domain.names": "athenzDomainNames", "-Dpulsar.auth.basic.conf": "basicAuthConf",
	}
	for word := range strings.FieldsSeq(options) {
		if name, value, _ := strings.Cut(word, "="); keys[name] != "" && values[keys[name]] == "" {
			values[keys[name]] = value
		}
	}
}
