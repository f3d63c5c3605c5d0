package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A daemon in another PID namespace leaves a lock that is held, with a pid in it that names a stranger here.
func TestStopSparesAProcessThatOnlyHasTheHoldersPID(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	other := newHome(t)
	home.want(`pulsar-daemon start standalone`, `starting`)
	other.want(`pulsar-daemon start standalone`, `starting`)
	lock := filepath.Join(home.dir, "bin", "pulsar-standalone.pid.lock")
	own := must(os.ReadFile(lock))
	defer func() { must(0, os.WriteFile(lock, own, 0o600)) }()
	stranger := strings.TrimSpace(readText(filepath.Join(other.dir, "bin", "pulsar-standalone.pid")))
	must(0, os.WriteFile(lock, fmt.Appendf(nil, "\x00%-10s\n", stranger), 0o600))

	for _, verb := range []string{"stop standalone", "stop standalone -force", "restart standalone"} {
		home.want(`pulsar-daemon `+verb+`; echo $?`, `nothing was stopped: it runs in another container.*\n1\n$`)
	}
	home.want(`pulsar-daemon status`, `^standalone is running in another container or on another machine\n$`)
	other.want(`pulsar-daemon status`, `^standalone is running as process `+stranger+`\n`)
}
