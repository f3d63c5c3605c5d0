package connect

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
)

const connectTimeout = 10 * time.Second

// AdminClient is a client of a broker's REST API.
type AdminClient struct {
	*rest.Client
	// Lease is nil unless the broker is that of a data directory.
	Lease *Lease
}

// Close ends its connections, and then its lease.
func (a *AdminClient) Close() error {
	a.HTTP.CloseIdleConnections()
	if a.Lease == nil {
		return nil
	}
	return a.Lease.Close()
}

// Admin opens the broker if it is embedded. url may be empty. The caller closes the client.
func (c *Config) Admin(ctx context.Context, url string, flags SecurityFlags) (*AdminClient, error) {
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout, MaxIdleConnsPerHost: rest.Parallelism,
	}
	client := &rest.Client{HTTP: &http.Client{Transport: transport}}
	if c.EmbeddedDir != "" {
		lease, err := c.Embed(ctx)
		if err != nil {
			return nil, err
		}
		client.BaseURL, client.Authorization = lease.AdminURL, "Bearer "+lease.Token
		return &AdminClient{client, lease}, nil
	}
	if url = cmp.Or(url, c.Get("webServiceUrl", "serviceUrl")); url == "" && c.Context != nil {
		return nil, fmt.Errorf("the context %s has no web address: add one with 'pulsar-admin contexts set %[1]s --admin-url URL'", c.Context.Name)
	}
	if err := client.SetAddress(cmp.Or(url, "http://localhost:8080")); err != nil {
		return nil, err
	}
	credentials, err := c.Credentials(flags)
	if err != nil {
		return nil, err
	}
	client.Authenticate = credentials.Authenticate
	if client.UsesTLS() {
		if transport.TLSClientConfig, err = credentials.TLSConfig(); err != nil {
			return nil, err
		}
	}
	return &AdminClient{Client: client}, nil
}

// CheckPresent is for a completion, which must not create a data directory, nor a broker's files in an empty one.
func (c *Config) CheckPresent() error {
	if c.EmbeddedDir == "" {
		return nil
	}
	return storage.CheckExists(c.EmbeddedDir)
}
