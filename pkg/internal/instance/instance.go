// Package instance puts a broker together: a held data directory, its engine and the two servers.
// The daemon, the commands' --embedded and the library all start one.
package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/server/binproto"
	"github.com/pulsarkit/pulsarkit/pkg/internal/server/web"
	"github.com/pulsarkit/pulsarkit/pkg/internal/settings"
)

// Options configures an instance.
type Options struct {
	Settings *settings.Broker
	Logger   *slog.Logger
	// Private listens on free loopback ports, whatever the settings say, and lets in only the directory's guests.
	Private bool
	// Shutdown is called when an admin request asks the broker to stop. Without it, that request is refused.
	Shutdown func()
}

// Instance is a running broker.
type Instance struct {
	// Endpoint has the addresses by which this machine reaches it.
	datadir.Endpoint
	// Advertised has those that lookups answer.
	Advertised api.Lookup

	stop func() error
}

// Start takes over the hold, even if it fails. No port opens until the engine is usable.
func Start(ctx context.Context, hold *datadir.Hold, options Options) (*Instance, error) {
	s := *options.Settings
	if options.Private {
		s.BindAddress, s.AdvertisedAddress, s.ServicePort, s.WebPort = "127.0.0.1", "127.0.0.1", 0, 0
	}
	controls := controlsOf(ctx).ofEngine()
	e, err := engine.Open(hold.Dir, engine.Options{Settings: &s, Logger: options.Logger, Now: controls.Now, Brief: options.Private, Controls: controls})
	if err != nil {
		return nil, errors.Join(err, hold.Release())
	}
	service, err := listen(ctx, "brokerServicePort", s.BindAddress, s.ServicePort)
	if err != nil {
		return nil, errors.Join(err, e.Close(), hold.Release())
	}
	admin, err := listen(ctx, "webServicePort", s.BindAddress, s.WebPort)
	if err != nil {
		return nil, errors.Join(err, service.Close(), e.Close(), hold.Release())
	}

	brokerURL, brokerID := "pulsar://"+address(s.AdvertisedAddress, service), address(s.AdvertisedAddress, admin)
	i := &Instance{
		Endpoint: datadir.Endpoint{
			PID: os.Getpid(), ServiceURL: "pulsar://" + localAddress(service), AdminURL: "http://" + localAddress(admin), Token: rand.Text(),
		},
		Advertised: api.Lookup{BrokerURL: brokerURL, NativeURL: brokerURL, HTTPURL: "http://" + brokerID},
	}
	binaryServer := binproto.Serve(service, binproto.Options{
		Engine: e, Logger: options.Logger, URL: brokerURL, ProxyThrough: isLoopback(s.AdvertisedAddress),
		Token: i.Token, RequireToken: options.Private,
	})
	controlsOf(ctx).attach(e, binaryServer)
	webServer := web.Serve(admin, web.Options{
		Engine: e, Logger: options.Logger, Addresses: i.Advertised, BrokerID: brokerID, Token: i.Token, RequireToken: options.Private,
		Shutdown: options.Shutdown,
	})
	i.stop = sync.OnceValue(func() error {
		if options.Private {
			e.FinishCompactions() // No later command would live longer.
		}
		return errors.Join(hold.DismissGuests(), webServer.Close(), binaryServer.Close(), e.Close(), hold.Release())
	})
	options.Logger.Info("messaging service is ready", "cluster", s.ClusterName, "brokerServiceUrl", brokerURL,
		"webServiceUrl", i.Advertised.HTTPURL, "data", hold.Dir)
	if err := hold.Announce(i.Endpoint); err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

// Close waits for the guests, answers every request that has been read, saves the cursors, and only then unlocks.
func (i *Instance) Close() error { return i.stop() }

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
