// Package pulsarscript lets testscript files run pulsar-admin and pulsar-client,
// each script against a broker of its own.
//
//	func TestMain(m *testing.M) { testscript.Main(m, pulsarscript.Programs()) }
//
//	func TestScripts(t *testing.T) {
//		testscript.Run(t, testscript.Params{Dir: "testdata", Setup: pulsarscript.Setup, Cmds: pulsarscript.Commands()})
//	}
package pulsarscript

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/cli/daemon"
	"github.com/pulsarkit/pulsarkit/pkg/cli/shell"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/internal/controlled"
)

// Programs returns pulsar-admin, pulsar-client, pulsar-daemon, pulsar-perf and pulsar-shell for testscript.Main.
// Add your own to the map.
func Programs() map[string]func() {
	main := func(run func(context.Context, cli.Process) int) func() {
		return func() { os.Exit(run(context.Background(), cli.ThisProcess())) } //nolint:forbidigo // It is a program's main function.
	}
	return map[string]func(){
		"pulsar-admin":  main(admin.Run),
		"pulsar-client": main(client.Run),
		"pulsar-daemon": main(daemon.Run),
		"pulsar-perf":   main(client.RunPerf),
		"pulsar-shell":  main(shell.Run),
	}
}

type brokerKey struct{}

// Setup starts the script's broker, which stops when the script ends. $ADMIN_URL and $SERVICE_URL are its addresses.
// $PULSAR_HOME is the script's directory, so a script may carry a conf/standalone.conf for the broker,
// and a conf/client.conf, in front of which Setup writes the addresses.
func Setup(env *testscript.Env) error {
	conf := filepath.Join(env.WorkDir, "conf")
	if err := os.MkdirAll(conf, 0o700); err != nil {
		return err
	}
	settings, err := conffile.Read(filepath.Join(conf, "standalone.conf"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b, err := controlled.Start(broker.Config{Dir: filepath.Join(env.WorkDir, "data", "pulsarkit"), Settings: settings})
	if err != nil {
		return err
	}
	env.Defer(func() {
		if err := b.Close(); err != nil {
			env.T().Fatal(err)
		}
	})
	env.Values[brokerKey{}] = b
	env.Setenv("PULSAR_HOME", env.WorkDir)
	env.Setenv("ADMIN_URL", b.AdminURL())
	env.Setenv("SERVICE_URL", b.ServiceURL())

	path := filepath.Join(conf, "client.conf")
	own, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(
		path,
		fmt.Appendf(nil, "webServiceUrl=%s\nbrokerServiceUrl=%s\n%s", b.AdminURL(), b.ServiceURL(), source.Text(own)),
		0o600,
	)
}

// Commands returns the controls of package pulsartest for Params.Cmds. Add your own to the map.
//
//	pulsartest advance DURATION
//	pulsartest drop-connections [--topic TOPIC]
//	pulsartest fail-publishes COUNT [--topic TOPIC]
//	pulsartest delay-receipts DURATION [--topic TOPIC]
//	pulsartest lose-receipts COUNT [--topic TOPIC]
//	pulsartest restart
//	pulsartest reset
func Commands() map[string]func(ts *testscript.TestScript, neg bool, args []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"pulsartest": func(ts *testscript.TestScript, negated bool, args []string) {
			b, ok := ts.Value(brokerKey{}).(*controlled.Broker)
			if !ok {
				ts.Fatalf("the script has no broker: call pulsarscript.Setup in Params.Setup")
			}
			if negated {
				ts.Fatalf("unsupported: ! pulsartest")
			}
			ts.Check(control(b, args))
		},
	}
}
