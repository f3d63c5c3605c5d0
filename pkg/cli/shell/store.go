package shell

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/wholefile"
)

// defaultConfig stands for client.conf, and is never stored.
const defaultConfig = "default"

// config is the text of a client.conf, under a name.
type config struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// configList is a JSON object by name, in the order of creation.
type configList []config

func (l configList) MarshalJSON() ([]byte, error) {
	var members []string
	for _, c := range l {
		member, err := json.Marshal(map[string]config{c.Name: c})
		if err != nil {
			return nil, err
		}
		members = append(members, string(member[1:len(member)-1]))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func (l *configList) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return errors.New("configs is not an object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var c config
		if err := decoder.Decode(&c); err != nil {
			return err
		}
		c.Name = fmt.Sprint(key)
		*l = append(*l, c)
	}
	return nil
}

// configFile is configs.json, which Pulsar's shell reads and writes too.
type configFile struct {
	Configs configList `json:"configs"`
	// Last names the configuration that the next run starts with.
	Last string `json:"last,omitempty"`
}

// find returns nil if there is no such configuration.
func (f *configFile) find(name string) *config {
	i := slices.IndexFunc(f.Configs, func(c config) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return &f.Configs[i]
}

// store is the shell's directory. It is made when something is first saved, so a script needs no writable home.
type store struct{ dir string }

func (s store) path(name string) string { return filepath.Join(s.dir, name) }

func (s store) read() (*configFile, error) {
	path := s.path("configs.json")
	file := &configFile{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err != nil {
		return nil, err
	}
	text, err := conffile.Text(data)
	if err == nil && strings.TrimSpace(text) != "" {
		err = json.Unmarshal([]byte(text), file)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return file, nil
}

// change edits the file under a lock, so that two shells keep each other's configurations.
func (s store) change(edit func(*configFile) error) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(s.path("configs.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	file, err := s.read()
	if err != nil {
		return err
	}
	if err := edit(file); err != nil {
		return err
	}
	return wholefile.Replace(s.path("configs.json"), func(w io.Writer) error { return json.NewEncoder(w).Encode(file) })
}

// tidy drops the comments and the blank lines of a conf file.
func tidy(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}

// property returns the value that a conf file gives to a key. Text that does not parse gives none.
func property(text, key string) (value string, isSet bool) {
	values := map[string]any{}
	if err := (conffile.Codec{}).Decode([]byte(text), values); err != nil {
		return "", false
	}
	value, isSet = values[key].(string)
	return value, isSet
}

// withProperty puts key=value in the place of the lines that set the key, or else at the end.
func withProperty(text, key, value string) string {
	var result strings.Builder
	setting := key + "=" + value + "\n"
	pending := ""
	for line := range strings.Lines(text) {
		pending += line
		backslashes := len(line) - len(strings.TrimRight(line, "\\\n")) - 1
		if backslashes%2 == 1 {
			continue // The setting goes on in the next line.
		}
		if _, setsKey := property(pending, key); setsKey {
			pending = setting
			setting = ""
		}
		result.WriteString(pending)
		pending = ""
	}
	return result.String() + setting + pending
}
