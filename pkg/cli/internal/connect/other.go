package connect

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/contexts"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// Other returns the settings for a second broker: an embedded one, a context's, or the one at a web address.
// It has none of this one's credentials, which are not for another broker to see.
func (c *Config) Other(env home.Env, contextOrURL, embedded *cmdline.Value[string]) (*Config, error) {
	other := &Config{Home: c.Home, Compat: c.Compat, Stderr: c.Stderr, file: c.file}
	switch {
	case embedded.Given && contextOrURL.Given:
		return nil, cmdline.Usagef("%s and %s name two brokers: give one of them", embedded.Name(), contextOrURL.Name())
	case embedded.Given:
		var err error
		other.EmbeddedDir, err = c.dirOf(env, embedded)
		return other, err
	case strings.Contains(contextOrURL.Value, "://"):
		other.Context = &contexts.Context{WebServiceURL: contextOrURL.Value}
	default:
		return other, other.useContext(env, contextOrURL.Value)
	}
	return other, nil
}
