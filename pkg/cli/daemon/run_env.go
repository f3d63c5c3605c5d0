package daemon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// runBroker is how a command, or a fixture that reads it as JSON, reaches the broker of a run.
type runBroker struct {
	addresses
	PID        int    `json:"pid"`
	DataDir    string `json:"dataDir"`
	ClientConf string `json:"clientConf"`
	Log        string `json:"log"`
}

// environment leaves out the variables that would send our own commands to another broker.
func (b runBroker) environment(inherited home.Env) []string {
	own := map[string]string{
		"PULSAR_SERVICE_URL":     b.ServiceURL,
		"PULSAR_ADMIN_URL":       b.AdminURL,
		"PULSAR_SERVICE_URL_TLS": b.ServiceURLTLS,
		"PULSAR_ADMIN_URL_TLS":   b.AdminURLTLS,
		"PULSAR_CLIENT_CONF":     b.ClientConf,
		"PULSAR_EMBEDDED":        "",
		"PULSAR_CONTEXT":         "",
	}
	env := slices.DeleteFunc(slices.Clone(inherited), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, isOwn := own[name]
		return isOwn
	})
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if own[name] != "" {
			env = append(env, name+"="+own[name])
		}
	}
	return env
}

// writeClientConf takes from the user's client.conf only what is not about a broker: its credentials are for another.
func (b runBroker) writeClientConf(plan runPlan, endpoint datadir.Endpoint) error {
	var usual map[string]string
	if path := plan.home.ClientConf(); path != "" {
		var err error
		usual, err = conffile.Read(path)
		if err != nil {
			return err
		}
	}
	values := map[string]string{
		"webServiceUrl":         b.AdminURL,
		"brokerServiceUrl":      b.ServiceURL,
		"tlsTrustCertsFilePath": endpoint.CertificateFile,
		connect.DataDirKey:      b.DataDir,
		"compat":                usual["compat"],
		"memoryLimit":           usual["memoryLimit"],
	}
	if plan.settings.Authentication {
		values["authPlugin"] = "org.apache.pulsar.client.impl.auth.AuthenticationToken"
		values["authParams"] = "token:" + endpoint.Token
	}
	var text string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] != "" {
			text = withEntry(text, key, conffile.Escape(values[key]))
		}
	}
	if err := os.WriteFile(b.ClientConf, []byte(text), 0o600); err != nil {
		return fmt.Errorf("write the commands' settings: %w", err)
	}
	return nil
}
