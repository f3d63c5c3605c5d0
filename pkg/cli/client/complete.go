package client

import (
	"context"
	"errors"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/suggest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// complete asks the admin API for names, because the binary protocol lists neither tenants nor subscriptions.
func (s *session) complete(ctx context.Context, word cmdline.Word) ([]string, bool) {
	var client *connect.AdminClient
	defer func() {
		if client != nil {
			_ = client.Close() // A completion fails in silence.
		}
	}()
	return suggest.Names(s.Env, func(ctx context.Context) (*rest.Client, error) {
		f := s.flags
		config, err := connect.Load(s.Env, s.Stderr, f.embedded, f.url, f.context)
		if err != nil {
			return nil, err
		}
		if err := config.CheckPresent(); err != nil {
			return nil, err
		}
		url := f.url.Value
		if url == config.Get("brokerServiceUrl") {
			url = ""
		} else if url != "" && !strings.HasPrefix(url, "http") {
			return nil, errors.New("that broker's web address is unknown")
		}
		client, err = config.Admin(ctx, url, f.security())
		if err != nil {
			return nil, err
		}
		return client.Client, nil
	})(ctx, word)
}
