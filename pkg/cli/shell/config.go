package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// configProgram builds the commands of config for one line.
func (s *session) configProgram(process cli.Process) cmdline.Program {
	created := newSource()
	updated := newSource()
	cloneName := cmdline.String("--name", "The name of the copy").Required()
	key := cmdline.String("-p,--property", "The setting, such as webServiceUrl").Required()
	value := cmdline.String("-v,--value", "Its value, which may be empty: -v=").Required()
	named := func(name, short string, run func(context.Context, string) error, flags ...cmdline.Flag) *cmdline.Command {
		return &cmdline.Command{
			Name: name, Short: short, Args: []string{"config"}, Flags: flags,
			Run: func(ctx context.Context, args []string) error { return run(ctx, args[0]) },
		}
	}
	commands := []*cmdline.Command{
		{Name: "list", Short: "List the configurations, with (*) after the one in use", Run: s.listConfigs},
		named("create", "Store a configuration", func(ctx context.Context, name string) error {
			return s.createConfig(ctx, name, created)
		}, created.all()...),
		named("update", "Replace the settings of a configuration", func(ctx context.Context, name string) error {
			return s.updateConfig(ctx, name, updated)
		}, updated.all()...),
		named("clone", "Store a copy of a configuration", func(_ context.Context, name string) error {
			return s.cloneConfig(name, cloneName.Value)
		}, cloneName),
		named("delete", "Delete a configuration", s.deleteConfig),
		named("use", "Send the next commands, and the next run's, by a configuration", s.useConfig),
		named("view", "Show the settings of a configuration", s.viewConfig),
		named("set-property", "Change one setting of a configuration", func(ctx context.Context, name string) error {
			return s.setProperty(ctx, name, key.Value, value.Value)
		}, key, value),
		named("get-property", "Show one setting of a configuration", func(_ context.Context, name string) error {
			return s.getProperty(name, key.Value)
		}, key),
	}
	return cmdline.Program{
		Root: &cmdline.Command{
			Name:     "config",
			Short:    "Keep client settings under names, and switch between them",
			Children: func() []*cmdline.Command { return commands },
		},
		Version: version.Full(),
		Stdout:  process.Stdout,
		Stderr:  process.Stderr,
		Complete: func(_ context.Context, word cmdline.Word) ([]string, bool) {
			names, _ := s.configNames() // A completion fails in silence.
			return names, word.Role == "config"
		},
	}
}

// refuse prints its reason on stdout, where Pulsar's shell has it.
func (s *session) refuse(format string, args ...any) error {
	s.say(format, args...)
	return errFailed
}

func (s *session) configNames() ([]string, error) {
	file, err := s.configs.read()
	if err != nil {
		return nil, err
	}
	names := []string{defaultConfig}
	for _, c := range file.Configs {
		names = append(names, c.Name)
	}
	return names, nil
}

func (s *session) configText(name string) (string, error) {
	if name == defaultConfig {
		return s.defaultText()
	}
	file, err := s.configs.read()
	if err != nil {
		return "", err
	}
	found := file.find(name)
	if found == nil {
		return "", s.refuse("Config %s not found", name)
	}
	return found.Value, nil
}

func (s *session) listConfigs(context.Context, []string) error {
	names, err := s.configNames()
	for _, name := range names {
		if name == s.target.name {
			name += " (*)"
		}
		s.say("%s", name)
	}
	return err
}

func (s *session) viewConfig(_ context.Context, name string) error {
	text, err := s.configText(name)
	if err == nil {
		s.say("%s", text)
	}
	return err
}

func (s *session) getProperty(name, key string) error {
	text, err := s.configText(name)
	if err != nil {
		return err
	}
	if value, _ := property(text, key); value != "" {
		s.say("%s", value)
	}
	return nil
}

func (s *session) createConfig(ctx context.Context, name string, from source) error {
	text, err := from.read(ctx)
	if err != nil {
		return err
	}
	return s.addConfig(config{name, text}, "Config '%s' already exists.")
}

func (s *session) cloneConfig(name, copyName string) error {
	text, err := s.configText(name)
	if err != nil {
		return err
	}
	return s.addConfig(config{copyName, text}, "'%s' already exists.")
}

func (s *session) addConfig(added config, conflict string) error {
	if added.Name == "" || strings.ContainsFunc(added.Name, unicode.IsControl) {
		return fmt.Errorf("%s cannot name a configuration", cmdline.Quote(added.Name))
	}
	if err := s.checkConfig(added); err != nil {
		return err
	}
	return s.configs.change(func(file *configFile) error {
		if added.Name == defaultConfig || file.find(added.Name) != nil {
			return s.refuse(conflict, added.Name)
		}
		file.Configs = append(file.Configs, added)
		return nil
	})
}

// checkConfig keeps out settings with which the next run could not start.
func (s *session) checkConfig(c config) error {
	_, err := s.storedTarget(c)
	return err
}

func (s *session) updateConfig(ctx context.Context, name string, from source) error {
	text, err := from.read(ctx)
	if err != nil {
		return err
	}
	if err := s.editConfig(name, "Config '%s' does not exist.", func(string) string { return text }); err != nil {
		return err
	}
	return s.reload(ctx, name)
}

func (s *session) setProperty(ctx context.Context, name, key, value string) error {
	if key == "" || strings.ContainsAny(key, "=: \t\r\n") || strings.ContainsAny(value, "\r\n") {
		return errors.New("-p takes the name of one setting, and -v a value of one line")
	}
	escaped := strings.ReplaceAll(value, `\`, `\\`)
	err := s.editConfig(
		name,
		"Config %s not found",
		func(text string) string { return withProperty(text, key, escaped) },
	)
	if err != nil {
		return err
	}
	s.say("Property %s set for config %s", key, name)
	return s.reload(ctx, name)
}

func (s *session) editConfig(name, missing string, edit func(string) string) error {
	if name == defaultConfig {
		return s.refuse("'%s' can't be updated.", name)
	}
	return s.configs.change(func(file *configFile) error {
		found := file.find(name)
		if found == nil {
			return s.refuse(missing, name)
		}
		found.Value = edit(tidy(found.Value))
		return s.checkConfig(*found)
	})
}

// reload lets a change of the configuration in use take effect.
func (s *session) reload(ctx context.Context, name string) error {
	if name != s.target.name {
		return nil
	}
	return s.useConfig(ctx, name)
}

func (s *session) deleteConfig(_ context.Context, name string) error {
	switch name {
	case defaultConfig:
		return s.refuse("'%s' can't be deleted.", name)
	case s.target.name:
		return s.refuse("'%s' is currently used and it can't be deleted.", name)
	}
	return s.configs.change(func(file *configFile) error {
		file.Configs = slices.DeleteFunc(file.Configs, func(c config) bool { return c.Name == name })
		return nil
	})
}

func (s *session) useConfig(_ context.Context, name string) error {
	next, err := s.targetOf(name)
	if err != nil {
		return err
	}
	err = s.configs.change(func(file *configFile) error {
		file.Last = name
		return nil
	})
	if err != nil {
		return err
	}
	s.target = next
	s.greet()
	return nil
}

func (s *session) targetOf(name string) (target, error) {
	if name == defaultConfig {
		return s.defaultTarget()
	}
	text, err := s.configText(name)
	if err != nil {
		return target{}, err
	}
	return s.storedTarget(config{name, text})
}
