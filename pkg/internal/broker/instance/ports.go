package instance

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"net"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
)

// protocol is what the settings say about the ports of one server.
type protocol struct {
	key, scheme, tlsScheme string
	// port is nil if the protocol is not served in the clear, and tlsPort if it is not served with TLS.
	port, tlsPort *int32
	tls           *tls.Config
}

// checkServed refuses a protocol whose ports are both closed, as Pulsar does.
func (p protocol) checkServed() error {
	if p.port == nil && p.tlsPort == nil {
		return fmt.Errorf("setting %s: an empty value closes the port, so it needs %[1]sTls", p.key)
	}
	return nil
}

// ports is where one protocol is served.
type ports struct {
	// public takes the connections to the ports of the settings.
	// guests is a free loopback port, for want of a plain one among those.
	// Either may be nil.
	public, guests net.Listener
	// advertised and advertisedTLS are what lookups answer, and local and localTLS are for this machine.
	// Only local is never empty.
	advertised, advertisedTLS, local, localTLS string
}

// listen opens the ports of both protocols, or none.
func (a access) listen(ctx context.Context, bind, advertised string) (service, admin ports, err error) {
	service, err = a.service.listen(ctx, bind, advertised)
	if err != nil {
		return ports{}, ports{}, err
	}
	admin, err = a.web.listen(ctx, bind, advertised)
	if err != nil {
		return ports{}, ports{}, errors.Join(err, service.close())
	}
	return service, admin, nil
}

func (p protocol) listen(ctx context.Context, bind, advertised string) (open ports, err error) {
	var public []net.Listener
	if p.port == nil {
		open.guests, err = listen(ctx, p.key, "127.0.0.1", 0)
		if err != nil {
			return open, err
		}
		open.local = p.scheme + localAddress(open.guests)
	} else {
		plain, err := listen(ctx, p.key, bind, *p.port)
		if err != nil {
			return open, err
		}
		public = append(public, plain)
		open.public = plain
		open.advertised, open.local = p.scheme+address(advertised, plain), p.scheme+localAddress(plain)
	}
	if p.tlsPort == nil {
		return open, nil
	}
	secure, err := listen(ctx, p.key+"Tls", bind, *p.tlsPort)
	if err != nil {
		return open, errors.Join(err, open.close())
	}
	open.public = merge(append(public, tls.NewListener(secure, p.tls)))
	open.advertisedTLS, open.localTLS = p.tlsScheme+address(advertised, secure), p.tlsScheme+localAddress(secure)
	return open, nil
}

// guarded yields each listener with its guard, the public one last.
func (p ports) guarded(public auth.Guard) iter.Seq2[net.Listener, *auth.Guard] {
	guests := public
	guests.GuestsOnly = true
	return func(yield func(net.Listener, *auth.Guard) bool) {
		if (p.guests == nil || yield(p.guests, &guests)) && p.public != nil {
			yield(p.public, &public)
		}
	}
}

// close is for ports that no server has taken over.
func (p ports) close() (err error) {
	for _, listener := range []net.Listener{p.public, p.guests} {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
	}
	return err
}

func listen(ctx context.Context, key, host string, port int32) (net.Listener, error) {
	listener, err := controlsOf(ctx).listen(ctx, key, net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on port %d (settings bindAddress and %s): %w", port, key, err)
	}
	return listener, nil
}

func address(host string, listener net.Listener) string {
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port)
}

func localAddress(listener net.Listener) string {
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return address("127.0.0.1", listener)
	}
	return listener.Addr().String()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
