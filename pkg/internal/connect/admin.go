package connect

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
)

const connectTimeout = 10 * time.Second

// Admin returns a client of the broker's REST API, and a lease if that broker is embedded. url may be empty.
func (c *Config) Admin(ctx context.Context, url string, flags SecurityFlags) (*rest.Client, *Lease, error) {
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout, MaxIdleConnsPerHost: rest.Parallelism,
	}
	client := &rest.Client{HTTP: &http.Client{Transport: transport}}
	if c.EmbeddedDir != "" {
		lease, err := c.Embed(ctx)
		if err != nil {
			return nil, nil, err
		}
		client.BaseURL, client.Authorization = lease.AdminURL, "Bearer "+lease.Token
		return client, lease, nil
	}
	if url = cmp.Or(url, c.Get("webServiceUrl", "serviceUrl")); url == "" && c.Context != nil {
		return nil, nil, fmt.Errorf("the context %s has no web address: add one with 'pulsar-admin contexts set %[1]s --admin-url URL'", c.Context.Name)
	}
	if err := client.SetAddress(cmp.Or(url, "http://localhost:8080")); err != nil {
		return nil, nil, err
	}
	credentials, err := c.Credentials(flags)
	if client.Authenticate = credentials.Authenticate; err == nil && client.UsesTLS() {
		transport.TLSClientConfig, err = credentials.TLSConfig()
	}
	return client, nil, err
}

// CheckPresent is for a completion, which must not create a data directory.
func (c *Config) CheckPresent() (err error) {
	if c.EmbeddedDir != "" {
		_, err = os.Stat(c.EmbeddedDir)
	}
	return err
}
