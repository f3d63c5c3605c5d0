package contexts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/gofrs/flock"
	"github.com/spf13/viper"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/wholefile"
)

// Path is empty for a user without a home. With PULSAR_HOME the file is there, so that a script which has a home
// of its own never reaches the broker of its user's current context.
func Path(env home.Env) string {
	const name = "contexts.yaml"
	config := env.Get("XDG_CONFIG_HOME")
	user := cmp.Or(env.Get("HOME"), env.Get("USERPROFILE"))
	switch {
	case env.Get("PULSAR_CONTEXTS_FILE") != "":
		return env.Get("PULSAR_CONTEXTS_FILE")
	case env.Get("PULSAR_HOME") != "":
		return filepath.Join(env.Get("PULSAR_HOME"), "conf", name)
	case config == "" && user == "":
		return ""
	}
	return filepath.Join(cmp.Or(config, filepath.Join(user, ".config")), "pulsarkit", name)
}

// Read returns no contexts if there is no file.
func Read(env home.Env) (*File, error) {
	if err := userpath.Check(Path(env)); err != nil {
		return nil, fmt.Errorf("read the contexts: %w", err)
	}
	data, err := os.ReadFile(Path(env))
	if errors.Is(err, fs.ErrNotExist) {
		return &File{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the contexts: %w", err)
	}
	file, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", Path(env), err)
	}
	return file, nil
}

func parse(data []byte) (*File, error) {
	text, err := conffile.Text(data)
	if err != nil {
		return nil, err
	}
	store := viper.New()
	store.SetConfigType("yaml")
	if err := store.ReadConfig(strings.NewReader(text)); err != nil {
		return nil, fmt.Errorf("%sit is not YAML with the keys current and contexts",
			regexp.MustCompile(`line \d+: `).FindString(err.Error()))
	}
	var file File
	var seen mapstructure.Metadata
	err = store.Unmarshal(&file, func(config *mapstructure.DecoderConfig) {
		config.TagName = "yaml"
		config.Metadata = &seen
	})
	if wrong, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return nil, fmt.Errorf("%s has the wrong kind of value", wrong.Name())
	} else if err != nil {
		return nil, errors.New("contexts is not a list of names with their settings")
	}
	if len(seen.Unused) > 0 {
		// A line such as authParams:token:SECRET, without its space, can be a key.
		key := strings.FieldsFunc(slices.Min(seen.Unused)+" ?", func(r rune) bool { return r == ':' || r == '=' || r == ' ' })[0]
		return nil, fmt.Errorf("unknown key %q", key)
	}
	return &file, file.check()
}

// Change saves what edit makes of the file, all or nothing. No other change comes between the two.
func Change(env home.Env, edit func(*File) error) (err error) {
	path := Path(env)
	if path == "" {
		return errors.New("no home directory: set PULSAR_HOME or PULSAR_CONTEXTS_FILE")
	}
	if err := userpath.Check(path); err != nil {
		return fmt.Errorf("save the contexts: %w", err)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the contexts: %w", err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	file, err := Read(env)
	if err != nil {
		return err
	}
	if err := edit(file); err != nil {
		return err
	}
	if err := file.check(); err != nil {
		return err
	}
	return file.save(path)
}

func (f *File) save(path string) error {
	store := viper.New()
	store.SetConfigType("yaml")
	store.Set("contexts", f.Contexts)
	if f.Current != "" {
		store.Set("current", f.Current)
	}
	return wholefile.Replace(path, store.WriteConfigTo)
}
