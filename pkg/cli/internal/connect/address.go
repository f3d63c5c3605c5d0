package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
)

// Address is where a command finds its broker.
type Address struct {
	URL string
	// IsDaemon says that nobody gave the URL, and that it is that of the home's running daemon.
	IsDaemon bool
	// CertificateFile has the certificate that the daemon shows, if the URL has TLS.
	CertificateFile string
}

// StoppedError is a home whose daemon does not run, and for which a broker on the default ports must not be mistaken.
type StoppedError struct{ Home string }

func (e *StoppedError) Error() string {
	return fmt.Sprintf("no broker answers for %s, whose daemon is stopped and does not use the default ports: %s; "+
		"to reach another broker, give its address", e.Home, HowToGetABroker)
}

// AdminAddress returns the broker's web address. url is the command's flag, and may be empty.
func (c *Config) AdminAddress(url string) (Address, error) {
	url = cmp.Or(url, c.Get("webServiceUrl", "serviceUrl"))
	if url != "" {
		return Address{URL: url}, nil
	}
	if c.Context != nil {
		return Address{}, fmt.Errorf("the context %s has no web address: "+
			"add one with 'pulsar-admin contexts set %[1]s --admin-url URL'", c.Context.Name)
	}
	found, err := findDaemon(c.Home)
	return found.admin, err
}

// ServiceAddress returns the address for producers and consumers. url is the command's flag, and may be empty.
func (c *Config) ServiceAddress(url string) (Address, error) {
	url = cmp.Or(url, c.Get("brokerServiceUrl", "webServiceUrl", "serviceUrl"))
	if url != "" {
		return Address{URL: url}, nil
	}
	found, err := findDaemon(c.Home)
	return found.service, err
}

// addresses are those of one broker.
type addresses struct{ service, admin Address }

// findDaemon returns the addresses of the home's daemon if that runs, and else the default ones if it would use them.
// They are the daemon's public ones, so a command needs the same credentials as with a URL.
func findDaemon(h home.Home) (addresses, error) {
	_, isHeld, err := datadir.Holder(h.DataDir())
	isHidden := errors.Is(err, fs.ErrPermission) // The daemon is another user's, so only its settings can tell.
	if endpoint, ok := datadir.ReadEndpoint(h.DataDir()); ok && isHeld && !endpoint.Private {
		return announced(endpoint), nil
	}
	s, err := h.ListenSettings()
	if err != nil {
		return addresses{}, fmt.Errorf("find the daemon's ports: %w", err)
	}
	mayBeRunning := isHidden || home.UsesDefaultPorts(s) && !h.WasOnOtherPorts()
	if !mayBeRunning {
		return addresses{}, &StoppedError{Home: h.Dir}
	}
	host := home.LocalHost(s)
	found := addresses{
		service: configured("pulsar", host, s.ServicePort),
		admin:   configured("http", host, s.WebPort),
	}
	if s.ServiceTLSOnly {
		found.service = configured("pulsar+ssl", host, *cmp.Or(s.ServicePortTLS, new(int32)))
	}
	if s.WebTLSOnly {
		found.admin = configured("https", host, *cmp.Or(s.WebPortTLS, new(int32)))
	}
	if found.service.URL == "" || found.admin.URL == "" {
		return addresses{}, fmt.Errorf("only its user can see the ports of the daemon of %s: give its URL", h.Dir)
	}
	return found, nil
}

// configured has no URL for a port that is chosen at the start.
func configured(scheme, host string, port int32) Address {
	if port == 0 {
		return Address{}
	}
	return Address{URL: scheme + "://" + net.JoinHostPort(host, strconv.Itoa(int(port)))}
}

func announced(endpoint datadir.Endpoint) addresses {
	choose := func(plain, secure string, isTLSOnly bool) Address {
		if isTLSOnly {
			return Address{URL: secure, IsDaemon: true, CertificateFile: endpoint.CertificateFile}
		}
		return Address{URL: plain, IsDaemon: true}
	}
	return addresses{
		service: choose(endpoint.ServiceURL, endpoint.ServiceURLTLS, endpoint.ServiceTLSOnly),
		admin:   choose(endpoint.AdminURL, endpoint.AdminURLTLS, endpoint.AdminTLSOnly),
	}
}

// DaemonServiceAddress returns the address for producers and consumers of the home's daemon, whatever client.conf says.
func (c *Config) DaemonServiceAddress() (Address, error) {
	found, err := findDaemon(c.Home)
	return found.service, err
}
