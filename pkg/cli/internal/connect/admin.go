package connect

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

const connectTimeout = 10 * time.Second

// AdminClient is a client of a broker's REST API.
type AdminClient struct {
	*rest.Client
	// Lease is nil unless the broker is that of a data directory.
	Lease *Lease
	// IsDaemon says that the broker is the home's running daemon, because no URL was given.
	IsDaemon bool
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
	timeouts, err := c.Timeouts()
	if err != nil {
		return nil, err
	}
	connecting := cmp.Or(timeouts.Connect, connectTimeout)
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connecting}).DialContext,
		TLSHandshakeTimeout:   connecting,
		ResponseHeaderTimeout: timeouts.Read,
		MaxIdleConnsPerHost:   rest.Parallelism,
	}
	client := &rest.Client{HTTP: &http.Client{Transport: transport, Timeout: timeouts.Request}}
	if c.EmbeddedDir != "" {
		lease, err := c.Embed(ctx)
		if err != nil {
			return nil, err
		}
		return c.leasedAdmin(client, lease), nil
	}
	address, err := c.AdminAddress(url)
	if err != nil {
		return nil, err
	}
	if err := client.SetAddress(address.URL); err != nil {
		return nil, err
	}
	credentials, err := c.Credentials(flags)
	if err != nil {
		return nil, err
	}
	credentials.PinnedCertFile = address.CertificateFile
	client.Authenticate = func(request *http.Request) error {
		c.proveOwner(request)
		return credentials.Authenticate(request)
	}
	if client.UsesTLS() {
		transport.TLSClientConfig, err = credentials.TLSConfig()
		if err != nil {
			return nil, err
		}
		transport.DialTLSContext = certs.Dialer{Config: transport.TLSClientConfig, Timeout: connecting}.DialContext
	}
	return &AdminClient{Client: client, IsDaemon: address.IsDaemon}, nil
}

func (c *Config) leasedAdmin(client *rest.Client, lease *Lease) *AdminClient {
	client.BaseURL = lease.AdminURL
	client.Authorization = "Bearer " + lease.Token
	if lease.isCopy {
		client.Authenticate = c.refuseChanges
	}
	return &AdminClient{Client: client, Lease: lease}
}

// CheckPresent is for a completion, which must not create a data directory, nor a broker's files in an empty one.
func (c *Config) CheckPresent() error {
	if c.EmbeddedDir == "" {
		return nil
	}
	return storage.CheckExists(c.EmbeddedDir)
}
