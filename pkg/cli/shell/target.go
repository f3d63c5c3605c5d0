package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// target is the configuration in use.
type target struct {
	name string
	// env makes a command find the configuration's broker.
	env      []string
	settings *connect.Config
	// stored is nil for the default configuration.
	stored *config
}

// withEnv calls use with the environment for a command. A stored configuration is in a temporary file only meanwhile,
// because it may hold credentials.
func (t target) withEnv(use func(env []string) error) error {
	if t.stored == nil {
		return use(t.env)
	}
	file, err := os.CreateTemp("", "pulsar-shell-*.conf")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // The command's own result matters more.
	_, err = io.WriteString(file, t.stored.Value)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return use(slices.Concat(t.env, []string{"PULSAR_CLIENT_CONF=" + file.Name()}))
}

// open chooses the first configuration, and greets.
func (s *session) open(ctx context.Context) error {
	env := home.Env(s.Env)
	dir, err := filepath.Abs(filepath.Join(cmp.Or(env.Get("HOME"), env.Get("USERPROFILE")), ".pulsar-shell"))
	if err != nil {
		return err
	}
	s.configs = store{dir}
	file, err := s.configs.read()
	if err != nil {
		return err
	}
	s.target, err = s.defaultTarget()
	if err != nil {
		return err
	}
	// A broker that this run names comes before the configuration that an earlier run has left in use.
	isNamed := s.target.settings.EmbeddedDir != "" || home.Env(s.target.env).Get("PULSAR_CONTEXT") != ""
	if last := file.find(file.Last); last != nil && !isNamed {
		s.target, err = s.storedTarget(*last)
		if err != nil {
			return err
		}
	}
	if err := s.holdEmbedded(ctx); err != nil {
		return err
	}
	s.say("Using directory: %s", dir)
	s.greet()
	return nil
}

// holdEmbedded opens the embedded broker once for all commands, which join it as they would another process's.
func (s *session) holdEmbedded(ctx context.Context) error {
	if s.target.settings.EmbeddedDir == "" {
		return nil
	}
	lease, err := s.target.settings.Embed(ctx)
	if err != nil {
		return err
	}
	if lease.IsGuest() {
		return lease.Close() // An idle guest would keep the holder waiting when it leaves.
	}
	s.lease = lease
	return nil
}

func (s *session) close() error {
	if s.lease == nil {
		return nil
	}
	return s.lease.Close()
}

// defaultEnv is the shell's own environment, with -c in it.
func (s *session) defaultEnv() []string {
	if !s.flags.config.Given {
		return s.Env
	}
	return slices.Concat(s.Env, []string{"PULSAR_CLIENT_CONF=" + s.flags.config.Value})
}

// defaultTarget finds the broker as pulsar-admin would with the shell's flags.
func (s *session) defaultTarget() (target, error) {
	if s.flags.config.Given && s.flags.config.Value == "" {
		return target{}, cmdline.Usagef("--config names no file: its value is empty")
	}
	env := s.defaultEnv()
	settings, err := connect.Load(env, s.Stderr, s.flags.embedded, noURL(), s.flags.context)
	if err != nil {
		return target{}, err
	}
	switch {
	case s.flags.embedded.Given:
		env = slices.Concat(env, []string{"PULSAR_EMBEDDED=" + settings.EmbeddedDir, "PULSAR_CONTEXT="})
	case s.flags.context.Given:
		env = slices.Concat(env, []string{"PULSAR_EMBEDDED=", "PULSAR_CONTEXT=" + s.flags.context.Value})
	}
	return target{name: defaultConfig, env: env, settings: settings}, nil
}

// storedTarget puts a stored configuration in the place of client.conf, of a context and of an embedded broker.
func (s *session) storedTarget(c config) (target, error) {
	t := target{name: c.Name, stored: &c, env: slices.Concat(s.Env, []string{"PULSAR_EMBEDDED=", "PULSAR_CONTEXT="})}
	err := t.withEnv(func(env []string) (err error) {
		t.settings, err = connect.Load(env, s.Stderr, connect.EmbeddedFlag(), noURL(), connect.ContextFlag())
		return err
	})
	if err != nil {
		return target{}, fmt.Errorf("the configuration %s cannot be used: %w", c.Name, err)
	}
	return t, nil
}

// noURL is an address flag that was not given. The shell has none: its commands do.
func noURL() *cmdline.Value[string] { return cmdline.String("--url", "") }

// defaultText returns client.conf, which is empty if there is none.
func (s *session) defaultText() (string, error) {
	h, err := home.Find(s.defaultEnv())
	if err != nil || h.ClientConf() == "" {
		return "", err
	}
	data, err := os.ReadFile(h.ClientConf())
	if err != nil {
		return "", err
	}
	text, err := conffile.Text(data)
	return tidy(text), err
}

// addresses returns the two URLs as the greeting shows them.
func (t target) addresses() (service, admin string) {
	if dir := t.settings.EmbeddedDir; dir != "" {
		return "embedded in " + dir, "embedded in " + dir
	}
	show := func(find func(string) (connect.Address, error), keys ...string) string {
		if given := t.settings.Get(keys...); given != "" {
			return given
		}
		address, err := find("")
		if err != nil {
			return "none" // The first command says why.
		}
		// The daemon's addresses are spelt as in Pulsar's client.conf.
		return strings.Replace(address.URL, "//127.0.0.1:", "//localhost:", 1) + "/"
	}
	service = show(t.settings.ServiceAddress, "brokerServiceUrl", "webServiceUrl", "serviceUrl")
	return service, show(t.settings.AdminAddress, "webServiceUrl", "serviceUrl")
}

func (t target) prompt() string {
	if t.settings.EmbeddedDir != "" {
		return t.name + "(embedded)> "
	}
	service, _ := t.addresses()
	address, err := url.Parse(service)
	if err != nil || address.Hostname() == "" {
		return t.name + "> "
	}
	return t.name + "(" + address.Hostname() + ")> "
}

// greet has bold words in a script's output too, as Pulsar's has, unless NO_COLOR is set.
func (s *session) greet() {
	bold := func(text string) string {
		if home.Env(s.Env).Get("NO_COLOR") != "" {
			return text
		}
		return "\x1b[1m" + text + "\x1b[0m"
	}
	service, admin := s.target.addresses()
	s.say("Welcome to Pulsar shell!\n  %s: %s\n  %s: %s\n", bold("Service URL"), service, bold("Admin URL"), admin)
	s.say("Type %s to get started or try the autocompletion (TAB button).", bold("help"))
	s.say("Type %s or %s to end the shell session.\n", bold("exit"), bold("quit"))
}
