package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
)

const connectTimeout = 10 * time.Second

type rootFlags struct {
	url, embedded *cmdline.Value[string]
	timeout       *cmdline.Value[int32]
}

func (f rootFlags) all() []cmdline.Flag { return []cmdline.Flag{f.url, f.embedded, f.timeout} }

// session is one run's way to its broker. It connects on the first request, so that a mistake in a name opens no broker.
type session struct {
	cli.Process
	flags rootFlags

	config *connect.Config
	client *rest.Client
	lease  *connect.Lease
}

func newSession(process cli.Process) *session {
	return &session{Process: process, flags: rootFlags{
		url:      cmdline.String("--admin-url", "The broker's web address; else webServiceUrl in client.conf, else http://localhost:8080"),
		embedded: connect.EmbeddedFlag(),
		timeout:  cmdline.Int32("--request-timeout", "Seconds to wait for an answer").Default("300"),
	}}
}

func (s *session) configure() (err error) {
	s.config, err = connect.Load(s.Env, s.Stderr, s.flags.embedded, s.flags.url)
	return err
}

func (s *session) connect(ctx context.Context) (*rest.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	client := &rest.Client{HTTP: &http.Client{
		Timeout:   time.Duration(s.flags.timeout.Value) * time.Second,
		Transport: &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext},
	}}
	if s.config.EmbeddedDir != "" {
		lease, err := s.config.Embed(ctx)
		if err != nil {
			return nil, err
		}
		s.lease, client.BaseURL, client.Authorization = lease, lease.AdminURL, "Bearer "+lease.Token
	} else {
		client.BaseURL = cmp.Or(s.flags.url.Value, s.config.Get("webServiceUrl", "serviceUrl"), "http://localhost:8080")
		if u, err := url.Parse(client.BaseURL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return nil, fmt.Errorf("the admin URL %q is not of the form http://host:port", client.BaseURL)
		}
	}
	s.client = client
	return client, nil
}

func (s *session) close() error {
	if s.client != nil {
		s.client.HTTP.CloseIdleConnections()
	}
	if s.lease == nil {
		return nil
	}
	return s.lease.Close()
}
