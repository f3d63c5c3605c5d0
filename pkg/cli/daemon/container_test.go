package daemon

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestTheLogHasTheLinesThatContainersWaitFor(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, out := io.Pipe()
	env := []string{"PULSAR_HOME=" + t.TempDir(), "PULSAR_PREFIX_brokerServicePort=0", "PULSAR_PREFIX_webServicePort=0"}
	go func() {
		Run(ctx, cli.Process{Args: []string{standalone}, Env: env, Stdout: out, Stderr: out})
		_ = out.Close() // A pipe always closes.
	}()
	var all strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		all.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "Successfully updated the policies on namespace public/default") {
			stop()
		}
	}
	for _, line := range []string{
		"HTTP Service started at", "messaging service is ready", "Created namespace public/default",
		"Function worker service started",
	} {
		if !strings.Contains(all.String(), line) {
			t.Errorf("the log lacks %q:\n%s", line, &all)
		}
	}
}

func TestAVariableThatIsWrittenToTheFileFollowsItsSyntax(t *testing.T) {
	file := filepath.Join(t.TempDir(), "standalone.conf")
	authtest.Must(0, os.WriteFile(file, []byte(`saslJaasClientAllowedIds=old\\`+"\nclusterName=east\n"), 0o600))
	env := []string{"PULSAR_HOME=" + t.TempDir(), `PULSAR_PREFIX_saslJaasClientAllowedIds=.*@EXAMPLE\\.COM`}
	args := []string{"apply-config-from-env", file}
	Run(t.Context(), cli.Process{Args: args, Env: env, Stdout: io.Discard, Stderr: t.Output()})
	for _, env := range [][]string{env, env[:1]} { // A container still has the variable when the broker starts.
		got, _, err := authtest.Must(home.Find(env)).BrokerSettings(file, nil)
		if err != nil || got.SASLAllowedIDs != `.*@EXAMPLE\.COM` || got.ClusterName != "east" {
			t.Errorf("with %q: got %+v, %v", env, got, err)
		}
	}
}
