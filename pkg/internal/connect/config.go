// Package connect finds the broker that a command is meant for: by its flags, by client.conf, or in-process.
//
// A command never falls back to the in-process broker by itself: a script that waits for a real one must not succeed against another.
package connect

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/viper"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
)

// HowToGetABroker ends the message of a command that found none.
const HowToGetABroker = "start one with 'pulsar-daemon start standalone', or add --embedded to run one inside this command"

// defaultDir is the value of a bare --embedded. No path holds a NUL.
const defaultDir = "\x00"

// EmbeddedFlag declares --embedded.
func EmbeddedFlag() *cmdline.Value[string] {
	flag := cmdline.String("--embedded", "Run the broker inside this command, on this directory or else the daemon's (also PULSAR_EMBEDDED=DIR)")
	flag.Kind = "dir"
	return flag.Bare(defaultDir)
}

// Config is a command's connection settings.
type Config struct {
	Home   home.Home
	Compat output.Compat
	// EmbeddedDir is set if the command runs its broker, or shares that of the directory.
	EmbeddedDir string
	// Stderr gets the warnings of an in-process broker.
	Stderr io.Writer

	file *viper.Viper
}

// Load reads client.conf, if there is one. url is the command's flag for a broker's address.
func Load(env home.Env, stderr io.Writer, embedded, url *cmdline.Value[string]) (*Config, error) {
	h, err := home.Find(env)
	if err != nil {
		return nil, err
	}
	c := &Config{Home: h, Stderr: stderr}
	if c.file, err = readClientConf(h.ClientConf()); err != nil {
		return nil, err
	}
	if c.Compat, err = output.ParseCompat(cmp.Or(env.Get("PULSAR_COMPAT"), c.Get("compat"))); err != nil {
		return nil, err
	}
	switch {
	case embedded.Given && url.Given:
		return nil, cmdline.Usagef("--embedded and %s name two brokers: give one of them", url.Name())
	case embedded.Given && embedded.Value == "":
		return nil, cmdline.Usagef("--embedded= names no directory")
	case embedded.Value == defaultDir:
		c.EmbeddedDir = cmp.Or(env.Get("PULSAR_EMBEDDED"), h.DataDir())
	case !url.Given:
		c.EmbeddedDir = cmp.Or(embedded.Value, env.Get("PULSAR_EMBEDDED"))
	}
	return c, nil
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
func (c *Config) Get(keys ...string) string {
	for _, key := range keys {
		if value := c.file.GetString(key); value != "" {
			return value
		}
	}
	return ""
}
