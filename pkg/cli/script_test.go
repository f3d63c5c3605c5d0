package cli_test

// These tests run the golden scripts in the repository's testdata/ with the real commands.
// Each script has a home directory ($WORK) and free ports of its own, and may carry a conf/standalone.conf.
// Its directory decides which broker it finds:
//
//	walkthrough/  runs four times: on the daemon and in-process, in the 4.0 and the 2.9 form. $Q is the quote around 2.9's lines.
//	daemon/       starts whatever it needs, with pulsar-daemon or --embedded.
//	pipes/        is like any other, but compat/pipes/run also runs them all on one Apache Pulsar, so no two name the same topic.
//	any other     finds a running broker in client.conf; $ADMIN_URL and $SERVICE_URL are its addresses.
//
// Beside testscript's own commands, scripts have those in scriptCommands, and "pulsartest" (see pulsarscript.Commands).

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/cli/daemon"
	pulsarshell "github.com/pulsarkit/pulsarkit/pkg/cli/shell"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/pulsarscript"
)

const repository = "../.."

var (
	adminURL   = flag.String("admin-url", "", "a broker for all scripts to share, instead of one each")
	serviceURL = flag.String("service-url", "", "that broker's other address")
)

type runFunc func(context.Context, cli.Process) int

func programs() map[string]runFunc {
	return map[string]runFunc{
		"pulsar-admin":  admin.Run,
		"pulsar-client": client.Run,
		"pulsar-daemon": daemon.Run,
		"pulsar-perf":   client.RunPerf,
		"pulsar-shell":  pulsarshell.Run,
	}
}

func TestMain(m *testing.M) { testscript.Main(m, pulsarscript.Programs()) }

func TestWalkthroughs(t *testing.T) {
	for _, place := range []string{"daemon", "embedded"} {
		for compat, quote := range map[string]string{"4.0": "", "2.9": `"`} {
			t.Run(place+"-"+compat, func(t *testing.T) {
				t.Parallel()
				runScripts(
					t,
					"walkthrough",
					map[string]bool{place: true, "v" + compat: true},
					func(env *testscript.Env) error {
						env.Setenv("PULSAR_COMPAT", compat)
						env.Setenv("Q", quote)
						if place == "embedded" {
							env.Setenv("PULSAR_EMBEDDED", filepath.Join(env.WorkDir, "embedded"))
						}
						return nil
					},
				)
			})
		}
	}
}

func TestScripts(t *testing.T) {
	dirs, err := os.ReadDir(filepath.Join(repository, "testdata"))
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range dirs {
		if scripts, _ := filepath.Glob(
			filepath.Join(repository, "testdata", dir.Name(), "*.txtar"),
		); len(scripts) == 0 ||
			dir.Name() == "walkthrough" {
			continue
		}
		t.Run(dir.Name(), func(t *testing.T) {
			t.Parallel()
			runScripts(t, dir.Name(), nil, func(env *testscript.Env) error {
				if dir.Name() == "daemon" {
					return nil
				}
				if *adminURL != "" {
					return pointAt(env.WorkDir, *adminURL, *serviceURL, env.Setenv)
				}
				return pulsarscript.Setup(env)
			})
		})
	}
}

func runScripts(t *testing.T, dir string, conditions map[string]bool, setUp func(*testscript.Env) error) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(repository, "testdata", dir),
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Cmds:                scriptCommands(),
		Condition: func(name string) (bool, error) {
			if name != "daemon" && name != "embedded" && name != "v4.0" && name != "v2.9" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return conditions[name], nil
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, isolation(env.WorkDir)...)
			env.Defer(func() { stopDaemon(env.WorkDir) })
			if err := os.MkdirAll(filepath.Join(env.WorkDir, "conf"), 0o700); err != nil {
				return err
			}
			return setUp(env)
		},
	})
}

func isolation(home string) []string {
	return []string{
		"PULSAR_HOME=" + home,
		"PULSAR_PREFIX_brokerServicePort=0",
		"PULSAR_PREFIX_webServicePort=0",
		"TZ=UTC",
		"GORACE=atexit_sleep_ms=0",
	}
}

// stopDaemon is for a test that fails, and so leaves its daemon running.
func stopDaemon(home string) {
	daemon.Run(context.Background(), cli.Process{
		Args: []string{"stop", "standalone", "-force"}, Env: []string{"PULSAR_HOME=" + home, "PULSAR_STOP_TIMEOUT=2"},
		Stdout: io.Discard, Stderr: io.Discard,
	})
}

func pointAt(home, adminURL, serviceURL string, setenv func(key, value string)) error {
	setenv("ADMIN_URL", adminURL)
	setenv("SERVICE_URL", serviceURL)
	conf := fmt.Sprintf("webServiceUrl=%s\nbrokerServiceUrl=%s\n", adminURL, serviceURL)
	return os.WriteFile(filepath.Join(home, "conf", "client.conf"), []byte(conf), 0o600)
}
