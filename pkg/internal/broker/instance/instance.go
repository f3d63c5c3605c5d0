// Package instance puts a broker together: a held data directory, its engine and the two servers.
// The daemon, the commands' --embedded and the library all start one.
//
// An instance owns its parts, and stops them in this order: the directory's guests, the functions, the servers,
// the engine, the directory's lock. Under Controls, a restart or a reset replaces the parts between those two ends.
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
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/binproto"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/web"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/logfold"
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
	// Rewind, if there is one, puts the data of the closed directory back for a reset.
	// Without it, a reset deletes the data.
	Rewind func() error
	// Scratch says that the directory is deleted with the broker, so that its writes need not wait for the disk.
	Scratch bool
	// Functions configures the functions worker.
	Functions Functions
}

// Instance is a running broker.
type Instance struct {
	// Endpoint has the addresses by which this machine reaches it.
	datadir.Endpoint

	stop    func() error
	folding *logfold.Handler
}

// Start takes over the hold, even if it fails. No port opens until the engine is usable.
func Start(ctx context.Context, hold *datadir.Hold, options Options) (*Instance, error) {
	if options.Private {
		s := *options.Settings
		s.BindAddress = "127.0.0.1"
		s.AdvertisedAddress = "127.0.0.1"
		s.ServicePort = 0
		s.WebPort = 0
		options.Settings = &s
	}
	controls := controlsOf(ctx)
	if controls == nil && options.servesControls() {
		controls = new(Controls)
	}
	folding := logfold.New(options.Logger.Handler())
	options.Logger = slog.New(folding)
	r := &running{Options: options, hold: hold, token: rand.Text()}
	i, err := r.startUnder(ctx, controls)
	if err != nil {
		folding.Close()
		return nil, errors.Join(err, hold.Release())
	}
	i.folding = folding
	r.logReady()
	if err := hold.Announce(i.Endpoint); err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

func (o Options) servesControls() bool { return o.Settings.TestControls && !o.Private }

func (r *running) startUnder(ctx context.Context, controls *Controls) (*Instance, error) {
	if controls != nil {
		return controls.start(ctx, r)
	}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return &Instance{Endpoint: r.endpoint(), stop: sync.OnceValue(r.stop)}, nil
}

func (r *running) logReady() {
	if !r.Private {
		warnOfExposure(r.Settings, r.Logger)
	}
	if r.servesControls() {
		r.Logger.Warn("the test controls are on (testControlsEnabled): a client can delete all data and cause faults")
	}
	if !r.Functions.Off {
		r.Logger.Info("Function worker service started") // Testcontainers waits for this line.
	}
	advertised := r.advertised()
	r.Logger.Info("messaging service is ready", "cluster", r.Settings.ClusterName,
		"brokerServiceUrl", cmp.Or(advertised.BrokerURL, advertised.BrokerURLTLS),
		"webServiceUrl", cmp.Or(advertised.HTTPURL, advertised.HTTPURLTLS), "data", r.hold.Dir)
}

// Close waits for the guests, answers every request that has been read, saves the cursors, and only then unlocks.
func (i *Instance) Close() error {
	defer i.folding.Close()
	return i.stop()
}

// running is the parts of an instance, in the order in which they are started.
type running struct {
	Options
	hold           *datadir.Hold
	token          string
	isPrepared     bool // It is true after a restart, which must not undo what has changed since Prepare.
	access         access
	engine         *engine.Engine
	worker         *functions.Worker // It is nil if that is off.
	service, admin ports
	servers        []server
}

// start leaves no part running if it fails.
func (r *running) start(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	r.startWorker()
	var controls web.Controls
	if r.servesControls() {
		controls = controlsOf(ctx)
	}
	r.serve(controls)
	return nil
}

// open opens the engine and the ports. If it fails, it leaves neither open.
func (r *running) open(ctx context.Context) (err error) {
	s := r.Settings
	r.access, err = prepareAccess(r.Options)
	if err != nil {
		return err
	}
	if r.Wipe {
		if err := wipe(ctx, r.hold.Dir, r.access, s.BindAddress); err != nil {
			return err
		}
	}
	controls := controlsOf(ctx).ofEngine()
	r.engine, err = engine.Open(r.hold.Dir, engine.Options{
		Settings: s, Logger: r.Logger, Now: controls.Now, Ephemeral: r.Private, Controls: controls,
		Storage: storage.Options{BurstInterval: time.Millisecond / 2, Scratch: r.Scratch},
	})
	if err != nil {
		return err
	}
	if err := r.openWorker(); err != nil {
		return errors.Join(err, r.closeWorker(), r.engine.Close())
	}
	if err = r.prepare(ctx); err == nil {
		r.service, r.admin, err = r.access.listen(ctx, s.BindAddress, s.AdvertisedAddress)
	}
	if err != nil {
		return errors.Join(err, r.closeWorker(), r.engine.Close())
	}
	return nil
}

func (r *running) endpoint() datadir.Endpoint {
	return datadir.Endpoint{
		PID: os.Getpid(), Token: r.token, Private: r.Private, CertificateFile: r.access.certificateFile,
		ServiceURL: r.service.local, ServiceURLTLS: r.service.localTLS, ServiceTLSOnly: r.Settings.ServiceTLSOnly,
		AdminURL: r.admin.local, AdminURLTLS: r.admin.localTLS, AdminTLSOnly: r.Settings.WebTLSOnly,
	}
}

// advertised is what lookups answer.
func (r *running) advertised() api.Lookup {
	if r.Private {
		return api.Lookup{BrokerURL: r.service.local, NativeURL: r.service.local, HTTPURL: r.admin.local}
	}
	return api.Lookup{
		BrokerURL: r.service.advertised, NativeURL: r.service.advertised, HTTPURL: r.admin.advertised,
		BrokerURLTLS: r.service.advertisedTLS, HTTPURLTLS: r.admin.advertisedTLS,
	}
}

// serve gives each listener to a server.
func (r *running) serve(controls web.Controls) {
	advertised := r.advertised()
	listeners, _ := r.Settings.Listeners() // Reading the settings has checked them.
	_, brokerID, _ := strings.Cut(cmp.Or(advertised.HTTPURL, advertised.HTTPURLTLS), "://")
	public := auth.Guard{Directory: r.engine.Catalog, Providers: r.access.providers, GuestToken: r.token}
	if r.worker != nil {
		public.Instance = r.worker.Identify
	}
	for listener, guard := range r.admin.guarded(public) {
		r.servers = append(r.servers, web.Serve(listener, web.Options{
			Engine:    r.engine,
			Logger:    r.Logger,
			Guard:     guard,
			Addresses: advertised,
			BrokerID:  brokerID,
			Shutdown:  r.Shutdown,
			Functions: r.worker,
			Controls:  controls,
			Listeners: listeners,
		}))
	}
	for listener, guard := range r.service.guarded(public) {
		options := binproto.Options{
			Engine:       r.engine,
			Logger:       r.Logger,
			Guard:        guard,
			URL:          r.service.advertised,
			TLSURL:       r.service.advertisedTLS,
			ProxyThrough: isLoopback(r.Settings.AdvertisedAddress),
			Listeners:    listeners,
		}
		if guard.GuestsOnly {
			options.URL = r.service.local
		}
		r.servers = append(r.servers, binproto.Serve(listener, options))
	}
}

func (r *running) stop() error {
	if r.Private {
		r.engine.FinishCompactions() // No later command would live longer.
	}
	return errors.Join(r.hold.DismissGuests(), r.closeParts(), r.hold.Release())
}

func (r *running) closeParts() error {
	err := r.closeWorker() // The instances need the servers for their last acknowledgements.
	for _, server := range r.servers {
		err = errors.Join(err, server.Close())
	}
	return errors.Join(err, r.engine.Close())
}
