package client

import (
	"context"
	"crypto/tls"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// authentication is an auth.Provider for every method. The library's own take other parameters than Pulsar's tools do.
// It asks for the data again whenever the broker does, so a token that has been renewed is picked up.
type authentication struct {
	credentials login.Credentials
	transport   http.RoundTripper
	// cancel ends the link over a redirect that is refused, which the library would meet again until its timeout.
	cancel context.CancelCauseFunc
}

// Init makes an issuer's refusal end the command at once.
func (a *authentication) Init() error {
	_, err := a.GetData()
	return err
}

func (a *authentication) Name() string { return a.credentials.Method }

func (a *authentication) GetData() ([]byte, error) {
	data, err := a.credentials.Data(context.Background())
	return []byte(data), err
}

// GetTLSCertificate has none to give: that is in the client's TLSConfig.
func (a *authentication) GetTLSCertificate() (*tls.Certificate, error) { return nil, nil }

func (a *authentication) RoundTrip(request *http.Request) (*http.Response, error) {
	// The library follows any redirect of a lookup, and each request comes through here.
	if err := rest.CheckRedirect(request); err != nil {
		a.cancel(err)
		return nil, err
	}
	request = request.Clone(request.Context())
	if err := a.credentials.Authenticate(request); err != nil {
		return nil, err
	}
	return a.transport.RoundTrip(request)
}

func (a *authentication) Transport() http.RoundTripper { return a.transport }

func (a *authentication) WithTransport(transport http.RoundTripper) error {
	a.transport = transport
	return nil
}

func (a *authentication) Close() error { return nil }
