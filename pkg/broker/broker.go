// Package broker runs a Pulsar broker inside a Go program. It is the broker that pulsar-daemon runs.
//
// In a test, package pulsartest is shorter.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/providers"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// lockPatience outlasts a command that has the directory open with --embedded.
const lockPatience = 2 * time.Second

// Config configures a broker. The zero value gives one on free loopback ports, with a temporary directory.
type Config struct {
	// Dir holds the data, and is created if it is missing. If it is empty, Close deletes the data.
	Dir string
	// Settings has keys and values as standalone.conf has them. None comes from a file or from the environment.
	Settings map[string]string
	// Logger gets the broker's log. If it is nil, nothing is logged.
	Logger *slog.Logger
	// Authenticate returns the role that a client's credentials prove, or an error to refuse it.
	// Setting it turns authentication on.
	// It is asked, from many goroutines, about what no provider of the setting authenticationProviders accepts.
	//
	// The method is the name that the client gives to its way of authenticating. The credentials are the token for
	// "token", and user:password for "basic".
	// For any other they are the data of the client's plugin or, over HTTP, the header Authorization.
	Authenticate func(ctx context.Context, method, credentials string) (role string, err error)

	_ struct{} // Fields may be added.
}

// Broker is a running broker.
type Broker struct {
	instance *instance.Instance
	close    func() error
}

// Start returns once the namespace public/default is usable. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Broker, error) {
	logger := config.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	values := map[string]string{"brokerServicePort": "0", "webServicePort": "0"}
	maps.Copy(values, config.Settings)
	if config.Authenticate != nil {
		values["authenticationEnabled"] = "true"
	}
	parsed, notes, err := settings.Default().With(values)
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	for _, warning := range notes.Warnings {
		logger.Warn(warning)
	}
	if len(notes.Ignored) > 0 {
		logger.Warn("the bundled broker does not read these settings", "keys", strings.Join(notes.Ignored, ","))
	}

	dir := config.Dir
	cleanUp := func() error { return nil }
	if dir == "" {
		dir, err = os.MkdirTemp("", "pulsarkit-")
		if err != nil {
			return nil, fmt.Errorf("start the broker: %w", err)
		}
		cleanUp = func() error { return os.RemoveAll(dir) }
	}
	var running *instance.Instance
	hold, err := datadir.AwaitHold(ctx, dir, lockPatience)
	if err == nil {
		running, err = instance.Start(ctx, hold, instance.Options{
			Settings: parsed, Logger: logger, Providers: providers.With(config.Authenticate),
			Functions: instance.Functions{Env: os.Environ()}, //nolint:forbidigo // Its PATH has a function's python3.
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the broker: %w", err), cleanUp())
	}
	return &Broker{
		instance: running,
		close:    sync.OnceValue(func() error { return errors.Join(running.Close(), cleanUp()) }),
	}, nil
}

// ServiceURL is the address for producers and consumers, such as pulsar://127.0.0.1:40123.
func (b *Broker) ServiceURL() string { return b.instance.ServiceURL }

// AdminURL is the address of the admin REST API, such as http://127.0.0.1:40124.
func (b *Broker) AdminURL() string { return b.instance.AdminURL }

// ServiceURLTLS is the pulsar+ssl:// address. It is empty without the setting brokerServicePortTls.
func (b *Broker) ServiceURLTLS() string { return b.instance.ServiceURLTLS }

// AdminURLTLS is the https:// address. It is empty without the setting webServicePortTls.
func (b *Broker) AdminURLTLS() string { return b.instance.AdminURLTLS }

// Close answers the requests that have been read, saves the acknowledgements and stops the broker.
// It may be called again.
func (b *Broker) Close() error { return b.close() }
