package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	homes "github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// testHome is a home directory with a shell in it. Its daemon gets free ports, and is stopped when the test ends.
type testHome struct {
	t     *testing.T
	dir   string
	shell *shell
}

func newHome(t *testing.T, env ...string) *testHome {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { stopDaemon(dir) })
	must(0, os.Mkdir(filepath.Join(dir, "conf"), 0o700))
	env = slices.Concat(isolation(dir), []string{"PATH=" + os.Getenv("PATH")}, env)
	return &testHome{t: t, dir: dir, shell: must(newShell(dir, env))}
}

// want runs a command line, whose stdout and stderr together must match the pattern.
func (h *testHome) want(line, pattern string) {
	h.t.Helper()
	printed, err := h.shell.run(h.t.Context(), line)
	if !regexp.MustCompile(pattern).MatchString(printed) {
		h.t.Fatalf("%s\nended with %v, and printed\n%s\nwant %s", line, err, printed, pattern)
	}
}

// wantItsDaemonReached runs every kind of command without a URL, and looks for their effect in the home's own data.
func (h *testHome) wantItsDaemonReached() {
	h.t.Helper()
	h.want(`pulsar-admin wait && pulsar-admin tenants create scratch`, `^$`)
	h.want(`pulsar-admin topics create-subscription t -s s && pulsar-client produce t -m a`, `^1 messages`)
	h.want(`pulsar-admin --embedded tenants list`, `scratch`)
	h.want(`pulsar-client --embedded read t -m earliest`, `content:a`)
	h.want(`pulsar-admin export`, `scratch`)
	h.want(`pulsar-admin __complete tenants get scr`, `(?m)^scratch$`)
	h.want(`pulsar-client __complete consume t -s ''`, `(?m)^s$`)
	h.want(`pulsar-admin migrate public/default --to-embedded=copy`, `1 message copied`)
}

func TestTheCommandsReachTheDaemonOfTheirHome(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	shipped := must(os.ReadFile(filepath.Join(repository, "conf", "client.conf")))
	must(0, os.WriteFile(filepath.Join(home.dir, "conf", "client.conf"), shipped, 0o600))
	home.want(`pulsar-admin wait & pulsar-daemon start standalone; wait $!; echo $?`, `starting.*\n0\n$`)
	home.wantItsDaemonReached()

	// A URL that the user has given wins.
	other := pulsartest.Start(t)
	home.want(`pulsar-admin --admin-url `+other.AdminURL()+` tenants list`, `^public\npulsar\n$`)
	home.want(`pulsar-admin --admin-url '' tenants list`, `^--admin-url names no broker`)
	home.want(`echo webServiceUrl=`+other.AdminURL()+` > conf/client.conf`, `^$`)
	home.want(`pulsar-admin tenants list`, `^public\npulsar\n$`)
}

func TestTheCommandsReachADaemonThatHasOnlyTLS(t *testing.T) {
	t.Parallel()
	newHomeOfAnotherHost(t).wantItsDaemonReached()
}

func TestTheCommandsOfAStoppedDaemonFail(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	home.want(`pulsar-daemon start standalone && pulsar-daemon stop standalone`, `Shutdown completed`)
	home.want(`pulsar-admin tenants list; echo $?`, `whose daemon is stopped.*\n1\n$`)
	home.want(`pulsar-client read t; echo $?`, `^0 messages.*\n.*whose daemon is stopped.*\n255\n$`)
	if !must(homes.Find(isolation(home.dir))).WasOnOtherPorts() {
		t.Error("the ports would be forgotten without the variables that gave them")
	}
}
