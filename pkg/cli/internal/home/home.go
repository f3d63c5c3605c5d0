// Package home finds the directory that holds conf/, logs/, the pid file and the data.
// It creates nothing, and needs no conf file.
// The environment is the one that it is given, never the process's own.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// Env is a process's environment, as KEY=value strings.
type Env []string

// Get returns the last value given to a variable, or "".
func (e Env) Get(key string) string {
	for i := len(e) - 1; i >= 0; i-- {
		if value, ok := strings.CutPrefix(e[i], key+"="); ok {
			return value
		}
	}
	return ""
}

// CheckPaths refuses the variables that name a file or a directory, if one starts with a literal ~.
func (e Env) CheckPaths(variables ...string) error {
	for _, variable := range variables {
		if err := userpath.Check(e.Get(variable)); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

// Home is the directory, and the environment that may move its parts elsewhere.
type Home struct {
	Dir string
	env Env
}

// Find returns $PULSAR_HOME, else the directory above the executable if that has a conf/, else the user's own.
func Find(env Env) (Home, error) {
	err := env.CheckPaths("PULSAR_HOME", "PULSAR_LOG_DIR", "PULSAR_PID_DIR", "BOOKIE_PID_DIR",
		"PULSAR_CLIENT_CONF", "PULSAR_STANDALONE_CONF", "PULSAR_SETUP")
	if err != nil {
		return Home{}, err
	}
	dir := cmp.Or(env.Get("PULSAR_HOME"), installation())
	if dir == "" {
		data := env.Get("XDG_DATA_HOME")
		user := cmp.Or(env.Get("HOME"), env.Get("USERPROFILE"))
		if data == "" && user == "" {
			return Home{}, errors.New("no home directory: set PULSAR_HOME")
		}
		dir = filepath.Join(cmp.Or(data, filepath.Join(user, ".local", "share")), "pulsarkit")
		if err := userpath.Check(dir); err != nil {
			return Home{}, fmt.Errorf("the home directory under XDG_DATA_HOME or HOME: %w", err)
		}
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return Home{}, fmt.Errorf("find the home directory: %w", err)
	}
	return Home{Dir: dir, env: env}, nil
}

func installation() string {
	executable, err := os.Executable()
	if err != nil {
		return ""
	}
	if target, err := filepath.EvalSymlinks(executable); err == nil {
		executable = target
	}
	dir := filepath.Dir(filepath.Dir(executable))
	if info, err := os.Stat(filepath.Join(dir, "conf")); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// Env is the environment that the home was found by.
func (h Home) Env() Env { return h.env }

// DataDir lies beside an Apache Pulsar installation's own data, which is never touched.
func (h Home) DataDir() string { return filepath.Join(h.Dir, "data", "pulsarkit") }

// LogDir holds the daemon's logs.
func (h Home) LogDir() string {
	return cmp.Or(h.env.Get("PULSAR_LOG_DIR"), filepath.Join(h.Dir, "logs"))
}

// PIDDir holds the daemon's pid file.
func (h Home) PIDDir() string {
	return cmp.Or(h.env.Get("PULSAR_PID_DIR"), filepath.Join(h.Dir, "bin"))
}

// ClientConf is the commands' conf file, or "" if there is none.
func (h Home) ClientConf() string { return h.conf("PULSAR_CLIENT_CONF", "client.conf") }

// conf returns the file that the variable names, which must exist, or else the usual one if it does.
func (h Home) conf(variable, name string) string {
	if path := h.env.Get(variable); path != "" {
		return path
	}
	path := filepath.Join(h.Dir, "conf", name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}

// BrokerSettings reads the given conf file or else the usual one.
// Flags beat PULSAR_PREFIX_ variables, which beat the file.
func (h Home) BrokerSettings(file string, flags map[string]string) (*settings.Broker, settings.Notes, error) {
	values, err := h.brokerValues(file)
	if err != nil {
		return nil, settings.Notes{}, err
	}
	maps.Copy(values, flags)
	addSystemProperties(values, h.env.Get("PULSAR_EXTRA_OPTS"))
	parsed, notes, err := settings.Default().With(values)
	for _, variable := range h.env {
		if setting, ok := strings.CutPrefix(variable, "PULSAR_PREFIX_"); ok {
			key, _, _ := strings.Cut(setting, "=")
			notes.WarnIfUnknown(key)
		}
	}
	return parsed, notes, err
}

// brokerValues returns the settings that the conf file and the environment give, as text.
func (h Home) brokerValues(file string) (map[string]string, error) {
	values := map[string]string{}
	file = cmp.Or(file, h.conf("PULSAR_STANDALONE_CONF", "standalone.conf"))
	if file != "" {
		var err error
		values, err = conffile.Read(file)
		if err != nil {
			return nil, err
		}
	}
	for _, variable := range h.env {
		if setting, ok := strings.CutPrefix(variable, "PULSAR_PREFIX_"); ok {
			key, value, _ := strings.Cut(setting, "=")
			// A variable that apply-config-from-env has put into the file counts as the file's syntax reads it.
			if _, read, err := conffile.AsValue(value); err == nil && read == values[key] {
				value = read
			}
			values[key] = value
		}
	}
	if strings.TrimSpace(values["bindAddress"]) == "" {
		values["bindAddress"] = h.env.Get("PULSAR_DEFAULT_BIND_ADDRESS")
	}
	return values, nil
}

// WithAdvice is for a failure to write in the home directory, as when root has unpacked the archive.
func WithAdvice(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; set PULSAR_HOME to a directory that you can write", err)
	}
	return err
}
