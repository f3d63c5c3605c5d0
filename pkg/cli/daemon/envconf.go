package daemon

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

func (d *daemon) applyEnvCommand() *cmdline.Command {
	prefix := cmdline.String("--prefix", "What starts the name of a variable that is taken whatever its key").
		Default("PULSAR_PREFIX_")
	return &cmdline.Command{
		Name:  "apply-config-from-env",
		Short: "Write settings from the environment into conf files",
		Args:  []string{"file", "more-files..."},
		Long: "Takes each variable that has the prefix, or that is named like a key of the file, even one in a comment.\n" +
			"For standalone.conf and broker.conf, every setting of the broker counts as such a key. " +
			"It prints the keys, and never the values.\n" +
			"A value is written as it is, so the file's syntax applies to its backslashes.",
		Example: "PULSAR_PREFIX_brokerDeduplicationEnabled=true pulsar-daemon apply-config-from-env conf/standalone.conf",
		Flags:   []cmdline.Flag{prefix},
		Run: func(_ context.Context, files []string) error {
			for _, file := range files {
				if err := d.applyEnv(file, prefix.Value); err != nil {
					return fmt.Errorf("apply the environment to %s: %w", file, err)
				}
			}
			return nil
		},
	}
}

// applyEnv writes in place, because a container's conf file is often a mount of its own, which no rename can replace.
func (d *daemon) applyEnv(file, prefix string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	text, err := conffile.Text(data)
	if err != nil {
		return err
	}
	isBrokers := slices.Contains([]string{"standalone.conf", "broker.conf"}, filepath.Base(file))
	values := map[string]string{}
	for _, variable := range d.env {
		name, value, _ := strings.Cut(variable, "=")
		if key, isPrefixed := strings.CutPrefix(name, prefix); isPrefixed && key != "" {
			values[key] = value
		} else if _, isSet := values[name]; !isSet && (isBrokers && settings.IsKey(name) || entryOf(name, "#?").MatchString(text)) {
			values[name] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value, _, err := conffile.AsValue(values[key])
		if err != nil {
			return fmt.Errorf("the value of %s: %w", key, err)
		}
		text = withEntry(text, key, value)
		d.say("[%s] Applying config %s", file, key)
	}
	if len(values) == 0 {
		return nil
	}
	if hasSecret(values) {
		d.hideFromOthers(file)
	}
	return os.WriteFile(file, []byte(text), 0o600)
}

// hasSecret reports whether a value is a key, a token or a password itself, and not the name of a file that has it.
func hasSecret(values map[string]string) bool {
	secretKey := regexp.MustCompile(
		`(?i)(SecretKey|Secret|Password|authParams|AuthenticationParameters|basicAuthConf)$`,
	)
	for key, value := range values {
		namesFile := strings.HasPrefix(value, "file:") || strings.HasPrefix(value, "tlsCertFile:")
		if secretKey.MatchString(key) && value != "" && !namesFile {
			return true
		}
	}
	return false
}

// hideFromOthers leaves the group's rights, by which the image's users read its files.
// A mounted file may be another user's, so a failure is only a warning.
func (d *daemon) hideFromOthers(file string) {
	if !source.IsExposed(file) {
		return
	}
	info, err := os.Stat(file)
	if err == nil {
		err = os.Chmod(file, info.Mode()&^0o007)
	}
	if err != nil {
		// There is nowhere else to say it.
		_, _ = fmt.Fprintf(d.Stderr, "Warning: every user can read the secret in %s: %v\n", file, err)
	}
}

// entryOf matches a key's line, with those that continue it. A comment is never continued.
func entryOf(key, comment string) *regexp.Regexp {
	continued := `(?:(?:[^\\\n]|\\.)*\\\n)*`
	if comment != "" {
		continued = ""
	}
	name := regexp.QuoteMeta(strings.ToValidUTF8(key, "?"))
	return regexp.MustCompile(`(?m)^[ \t]*` + comment + `[ \t]*` + name + `[ \t]*=` + continued + `.*$`)
}

// withEntry replaces the entry that counts, which is the last, or else the comment that shows the key.
func withEntry(text, key, value string) string {
	entry := key + "=" + value
	for _, comment := range []string{"", "#"} {
		if found := entryOf(key, comment).FindAllStringIndex(text, -1); len(found) > 0 {
			last := found[len(found)-1]
			return text[:last[0]] + entry + text[last[1]:]
		}
	}
	return strings.TrimLeft(strings.TrimRight(text, "\n")+"\n", "\n") + entry + "\n"
}
