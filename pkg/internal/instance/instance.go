// Package instance puts a broker together: a held data directory, its engine and the two servers.
// The daemon, the commands' --embedded and the library all start one.
package instance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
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
	// Providers is needed unless the broker is private. It is passed in so that the commands do not link what it loads.
	Providers LoadProviders
	// Prepare, if there is one, uses the admin API as a super user before any port opens. The start fails if it does.
	Prepare func(context.Context, *rest.Client) error
	// Wipe deletes the stored data first, unless the keys or the ports would fail the start.
	Wipe bool
}

// Instance is a running broker.
type Instance struct {
	// Endpoint has the addresses by which this machine reaches it.
	datadir.Endpoint

	stop func() error
}

// Start takes over the hold, even if it fails. No port opens until the engine is usable.
func Start(ctx context.Context, hold *datadir.Hold, options Options) (*Instance, error) {
	s := *options.Settings
	if options.Private {
		s.BindAddress, s.AdvertisedAddress, s.ServicePort, s.WebPort = "127.0.0.1", "127.0.0.1", 0, 0
	}
	access, err := prepareAccess(options)
	if err == nil && options.Wipe {
		err = wipe(ctx, hold.Dir, access, s.BindAddress)
	}
	if err != nil {
		return nil, errors.Join(err, hold.Release())
	}
	controls := controlsOf(ctx).ofEngine()
	e, err := engine.Open(hold.Dir, engine.Options{Settings: &s, Logger: options.Logger, Now: controls.Now, Brief: options.Private, Controls: controls})
	if err != nil {
		return nil, errors.Join(err, hold.Release())
	}
	if err := prepare(ctx, e, options); err != nil {
		return nil, errors.Join(err, e.Close(), hold.Release())
	}
	service, err := access.service.listen(ctx, s.BindAddress, s.AdvertisedAddress)
	if err != nil {
		return nil, errors.Join(err, e.Close(), hold.Release())
	}
	admin, err := access.web.listen(ctx, s.BindAddress, s.AdvertisedAddress)
	if err != nil {
		return nil, errors.Join(err, service.close(), e.Close(), hold.Release())
	}

	i := &Instance{Endpoint: datadir.Endpoint{
		PID: os.Getpid(), ServiceURL: service.local, AdminURL: admin.local, Token: rand.Text(),
		ServiceURLTLS: service.localTLS, AdminURLTLS: admin.localTLS, ServiceTLSOnly: s.ServiceTLSOnly, AdminTLSOnly: s.WebTLSOnly,
	}}
	advertised := api.Lookup{
		BrokerURL: service.advertised, NativeURL: service.advertised, HTTPURL: admin.advertised,
		BrokerURLTLS: service.advertisedTLS, HTTPURLTLS: admin.advertisedTLS,
	}
	if options.Private {
		advertised = api.Lookup{BrokerURL: service.local, NativeURL: service.local, HTTPURL: admin.local}
	}
	webURL := cmp.Or(advertised.HTTPURL, advertised.HTTPURLTLS)
	_, brokerID, _ := strings.Cut(webURL, "://")
	guard := auth.Guard{Directory: e, Providers: access.providers, GuestToken: i.Token}
	var servers []server
	for listener, guard := range admin.guarded(guard) {
		servers = append(servers, web.Serve(listener, web.Options{
			Engine: e, Logger: options.Logger, Guard: guard, Addresses: advertised, BrokerID: brokerID, Shutdown: options.Shutdown,
		}))
	}
	for listener, guard := range service.guarded(guard) {
		binary := binproto.Options{
			Engine: e, Logger: options.Logger, Guard: guard, URL: service.advertised, TLSURL: service.advertisedTLS,
			ProxyThrough: isLoopback(s.AdvertisedAddress),
		}
		if guard.GuestsOnly {
			binary.URL = service.local
		}
		servers = append(servers, binproto.Serve(listener, binary))
	}
	controlsOf(ctx).attach(e, servers)
	i.stop = sync.OnceValue(func() error {
		if options.Private {
			e.FinishCompactions() // No later command would live longer.
		}
		err := hold.DismissGuests()
		for _, server := range servers {
			err = errors.Join(err, server.Close())
		}
		return errors.Join(err, e.Close(), hold.Release())
	})
	if !options.Private {
		warnOfExposure(&s, options.Logger)
	}
	options.Logger.Info("messaging service is ready", "cluster", s.ClusterName, "brokerServiceUrl", cmp.Or(advertised.BrokerURL, advertised.BrokerURLTLS),
		"webServiceUrl", webURL, "data", hold.Dir)
	if err := hold.Announce(i.Endpoint); err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

// Close waits for the guests, answers every request that has been read, saves the cursors, and only then unlocks.
func (i *Instance) Close() error { return i.stop() }
