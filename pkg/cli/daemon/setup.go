package daemon

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// readSetup returns nil if no file is named.
func (f *standaloneFlags) readSetup(env home.Env) (*setup.Setup, error) {
	path := cmp.Or(f.setup.Value, env.Get("PULSAR_SETUP"))
	if path == "" {
		return nil, nil
	}
	return setup.ParseFile(path)
}

// applying returns what the broker does before its ports open. It never prunes: a start must not cost data.
func applying(wanted *setup.Setup, logger *slog.Logger) func(context.Context, *rest.Client) error {
	if wanted == nil {
		return nil
	}
	return func(ctx context.Context, client *rest.Client) error {
		plan, err := wanted.Plan(ctx, client, setup.Options{})
		if err != nil {
			return err
		}
		return plan.Apply(ctx, func(change setup.Change, warning string) error {
			logger.Info("set up", "change", change.String())
			if warning != "" {
				logger.Warn(warning)
			}
			return nil
		})
	}
}
