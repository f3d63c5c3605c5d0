// Package connect finds the broker that a command is meant for: by its flags, by a named context, by client.conf,
// in-process, or else as the daemon of its home.
//
// Invariants:
//   - A command never falls back to the in-process broker by itself: a script that waits for a real one must not
//     succeed against another.
//   - Without a URL, a command goes to the default ports only if its home's daemon uses them, or would.
//   - A context's credentials go to another address only if the command line names both.
//
// Whoever gets a Lease, or an AdminClient with one, closes it.
// That stops the process's own broker, or the goroutine that watches another's.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"

	"github.com/spf13/viper"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/contexts"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// HowToGetABroker ends the message of a command that found none.
const HowToGetABroker = "start one with 'pulsar-daemon start standalone', or add --embedded to run one inside this command"

// Config is a command's connection settings.
type Config struct {
	Home   home.Home
	Compat output.Compat
	// EmbeddedDir is set if the command runs its broker, or shares that of the directory.
	EmbeddedDir string
	// Stderr gets the warnings of an in-process broker.
	Stderr io.Writer

	// Context is nil unless a named context has taken the place of client.conf's addresses and credentials.
	Context *contexts.Context

	file *viper.Viper
	// mayCopy is set by ForLooking.
	mayCopy bool
}

// Load reads client.conf, if there is one, and chooses the broker. url is the command's flag for a broker's address.
func Load(env home.Env, stderr io.Writer, embedded, url, context *cmdline.Value[string]) (*Config, error) {
	h, err := home.Find(env)
	if err != nil {
		return nil, err
	}
	c := &Config{Home: h, Stderr: stderr}
	c.file, err = readClientConf(h.ClientConf())
	if err != nil {
		return nil, err
	}
	c.Compat, err = output.ParseCompat(cmp.Or(env.Get("PULSAR_COMPAT"), c.Get("compat")))
	if err != nil {
		return nil, err
	}
	switch {
	case url.Given && url.Value == "": // A script's unset variable must not choose another broker.
		return nil, cmdline.Usagef("%s names no broker: its value is empty", url.Name())
	case embedded.Given && url.Given:
		return nil, cmdline.Usagef("--embedded and %s name two brokers: give one of them", url.Name())
	case embedded.Given && context.Given:
		return nil, cmdline.Usagef("--embedded and --context name two brokers: give one of them")
	case !url.Given && !context.Given:
		c.EmbeddedDir, err = c.dirOf(env, embedded)
		if err != nil {
			return nil, err
		}
	}
	switch name := env.Get("PULSAR_CONTEXT"); {
	case context.Given:
		err = c.useContext(env, context.Value)
	case embedded.Given || url.Given:
	case name != "" && c.EmbeddedDir != "":
		err = errors.New("PULSAR_EMBEDDED and PULSAR_CONTEXT name two brokers: unset one of them")
	case name != "":
		err = c.useContext(env, name)
	case c.EmbeddedDir == "" && env.Get("PULSAR_CLIENT_CONF") == "":
		err = c.useCurrentContext(env)
	}
	return c, err
}

func (c *Config) useContext(env home.Env, name string) error {
	file, err := contexts.Read(env)
	if err != nil {
		return err
	}
	c.Context, err = file.Find(name)
	if err != nil {
		return err
	}
	if info, err := os.Stat(contexts.Path(env)); err == nil && info.Mode()&0o044 != 0 && c.Context.AuthParams != "" &&
		runtime.GOOS != "windows" {
		// There is nowhere else to say it.
		_, _ = fmt.Fprintf(c.Stderr,
			"Warning: other users can read the credentials in %s: run chmod 600 on it\n", contexts.Path(env))
	}
	return nil
}

func (c *Config) useCurrentContext(env home.Env) error {
	switch file, err := contexts.Read(env); {
	case errors.Is(err, fs.ErrPermission): // It is another user's, in a shared PULSAR_HOME.
		return nil
	case err != nil || file.Current == "":
		return err
	default:
		return c.useContext(env, file.Current)
	}
}

func readClientConf(path string) (*viper.Viper, error) {
	const format = "properties"
	codecs := viper.NewCodecRegistry()
	if err := codecs.RegisterCodec(format, conffile.Codec{}); err != nil {
		return nil, err
	}
	file := viper.NewWithOptions(viper.WithCodecRegistry(codecs))
	if path == "" {
		return file, nil
	}
	file.SetConfigFile(path)
	file.SetConfigType(format)
	if err := file.ReadInConfig(); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return file, nil
}

// Get returns the value of the first of the keys that client.conf has.
// A context hides all that is about a broker there.
func (c *Config) Get(keys ...string) string {
	for _, key := range keys {
		value := c.file.GetString(key)
		if c.Context != nil && key != "compat" && key != "memoryLimit" {
			value = c.Context.Settings()[key]
		}
		if value != "" {
			return value
		}
	}
	return ""
}
