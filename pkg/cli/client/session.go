package client

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

type rootFlags struct {
	url, context, embedded, listener   *cmdline.Value[string]
	proxyURL, proxyProtocol            *cmdline.Value[string]
	authPlugin, authParams, trustCerts *cmdline.Value[string]
	memoryLimit                        *cmdline.Value[int64]
	stable                             *cmdline.Value[bool]
	// Only pulsar-perf has these.
	allowInsecure, verifyHostname *cmdline.Value[bool]
}

func (f rootFlags) all() []cmdline.Flag {
	return []cmdline.Flag{
		f.url, f.context, f.embedded, f.authPlugin, f.authParams, f.trustCerts, f.listener, f.memoryLimit,
		f.proxyURL, f.proxyProtocol, f.stable,
	}
}

func (f rootFlags) security() connect.SecurityFlags {
	flags := connect.SecurityFlags{
		AuthPlugin:     f.authPlugin.Value,
		AuthParams:     f.authParams.Value,
		TrustCertsFile: f.trustCerts.Value,
	}
	if f.allowInsecure != nil {
		flags.AllowInsecure = f.allowInsecure.Pointer()
		flags.VerifyHostname = f.verifyHostname.Pointer()
	}
	return flags
}

// session is one run's streams and connection settings.
type session struct {
	cli.Process
	flags rootFlags

	broker   *broker
	isStable bool
	// isStdoutData sends the summary line to stderr.
	isStdoutData bool
}

// broker is how a command reaches one broker or cluster.
type broker struct {
	config *connect.Config
	// messaging has no URL for an embedded broker, which gets one with each lease.
	messaging messaging.Config
	// absence fails the first connection, so that the command ends as it does when nothing answers at its URL.
	absence error
	// mayUseSockets is set once the command has said what it cannot do on a ws:// URL. Any other is refused one.
	mayUseSockets bool
}

func newSession(process cli.Process) *session {
	return &session{Process: process, flags: rootFlags{
		url: cmdline.String("--url",
			"The broker's address; else brokerServiceUrl in client.conf, "+
				"else the daemon's, else pulsar://localhost:6650"),
		context:    connect.ContextFlag(),
		embedded:   connect.EmbeddedFlag(),
		authPlugin: connect.AuthPluginFlag(),
		authParams: connect.AuthParamsFlag(),
		trustCerts: cmdline.Path("--tlsTrustCertsFilePath",
			"A PEM file of the authorities to trust; else that key in client.conf, else the system's"),
		listener: cmdline.String("--listener-name", "Which of the broker's advertised listeners lookups answer with"),
		memoryLimit: cmdline.Size("-ml,--memory-limit",
			"The most memory for messages that await a receipt; 0 means 2M"),
		proxyURL: cmdline.String(
			"--proxy-url",
			"A proxy that takes every TLS connection; else proxyServiceUrl in client.conf",
		),
		proxyProtocol: cmdline.EnumAnyCase("--proxy-protocol", "How --proxy-url routes", "SNI"),
		stable:        cmdline.StableFlag(),
	}}
}

func (s *session) configure() error {
	f := s.flags
	config, err := connect.Load(s.Env, s.Stderr, f.embedded, f.url, f.context)
	if err != nil {
		return err
	}
	proxy, err := s.proxy(config)
	if err != nil {
		return err
	}
	s.broker, err = s.newBroker(config, f.url.Value, f.security())
	if err != nil {
		return err
	}
	s.broker.messaging.Listener = f.listener.Value
	s.broker.messaging.SNIProxy = proxy
	if config.EmbeddedDir != "" && f.authPlugin.Given {
		s.warn("--auth-plugin has no effect on an embedded broker, where every command is a super user")
	}
	return nil
}

// newBroker takes the URL that the command line gives, which may be empty.
func (s *session) newBroker(config *connect.Config, url string, security connect.SecurityFlags) (*broker, error) {
	limit := s.flags.memoryLimit.Value
	timeouts, err := config.Timeouts()
	if err != nil {
		return nil, err
	}
	if text := config.Get("memoryLimit"); text != "" && !s.flags.memoryLimit.Given {
		limit, err = cmdline.ParseSize(text)
		if err != nil {
			return nil, fmt.Errorf("memoryLimit in client.conf: %w", err)
		}
	}
	b := &broker{config: config, messaging: messaging.Config{
		ConnectTimeout:   timeouts.Connect,
		OperationTimeout: timeouts.Operation,
		MaxPendingBytes:  int(min(max(limit, 0), 1<<30)),
		Warn:             s.warn,
		Advice:           connect.HowToGetABroker,
	}}
	if config.EmbeddedDir != "" {
		return b, nil
	}
	return b, b.locate(url, security)
}

// locate adds the URL, the credentials, and the settings for TLS if the URL needs them.
func (b *broker) locate(url string, security connect.SecurityFlags) error {
	address, err := b.config.ServiceAddress(url)
	if _, isStopped := errors.AsType[*connect.StoppedError](err); isStopped {
		b.absence = err
		return nil
	} else if err != nil {
		return err
	}
	credentials, err := b.config.Credentials(security)
	if err != nil {
		return err
	}
	credentials.PinnedCertFile = address.CertificateFile
	b.messaging.URL = address.URL
	b.messaging.Credentials = credentials
	switch scheme, _, _ := strings.Cut(address.URL, "://"); scheme {
	case "pulsar", "http", "ws":
		return nil
	case "pulsar+ssl", "https", "wss":
		b.messaging.TLS, err = credentials.TLSConfig()
		return err
	}
	return fmt.Errorf(
		"the URL %q is not of the form pulsar://host:port; the schemes are pulsar, pulsar+ssl, http, https, ws and wss",
		rest.WithoutPassword(address.URL),
	)
}

// proxy returns the URL of an SNI proxy, or none.
func (s *session) proxy(config *connect.Config) (string, error) {
	proxy := s.flags.proxyURL.Value
	if config.EmbeddedDir == "" && !s.flags.proxyURL.Given {
		proxy = config.Get("proxyServiceUrl")
	}
	proxy = strings.TrimSpace(proxy)
	if proxy != "" && cmp.Or(s.flags.proxyProtocol.Value, config.Get("proxyProtocol")) == "" {
		return "", errors.New("proxy-protocol must be provided with proxy-url")
	}
	return proxy, nil
}

func (s *session) print(text []byte) error {
	_, err := s.Stdout.Write(text)
	if isClosedPipe(err) {
		return signaled(syscall.SIGPIPE)
	}
	return err
}

func (s *session) warn(text string) {
	_, _ = fmt.Fprintln(s.Stderr, text) // There is nowhere else to say it.
}
