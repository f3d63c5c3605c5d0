package client

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

type rootFlags struct {
	url, context, embedded, listener   *cmdline.Value[string]
	proxyURL, proxyProtocol            *cmdline.Value[string]
	authPlugin, authParams, trustCerts *cmdline.Value[string]
	memoryLimit                        *cmdline.Value[int64]
	stable                             *cmdline.Value[bool]
}

func (f rootFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.url, f.context, f.embedded, f.authPlugin, f.authParams, f.trustCerts, f.listener, f.memoryLimit, f.proxyURL, f.proxyProtocol, f.stable}
}

func (f rootFlags) security() connect.SecurityFlags {
	return connect.SecurityFlags{AuthPlugin: f.authPlugin.Value, AuthParams: f.authParams.Value, TrustCertsFile: f.trustCerts.Value}
}

// session is one run's streams and connection settings.
type session struct {
	cli.Process
	flags rootFlags

	config   *connect.Config
	options  pulsar.ClientOptions
	isStable bool
	// noBroker fails the first connection, so that the command ends as it does when nothing answers at its URL.
	noBroker error
	// isStdoutData sends the summary line to stderr.
	isStdoutData bool
	// mayUseSockets is set once the command has said what it cannot do on a ws:// URL. Any other is refused one.
	mayUseSockets bool
}

func newSession(process cli.Process) *session {
	return &session{Process: process, flags: rootFlags{
		url: cmdline.String("--url",
			"The broker's address; else brokerServiceUrl in client.conf, "+
				"else the daemon's, else pulsar://localhost:6650"),
		context:       connect.ContextFlag(),
		embedded:      connect.EmbeddedFlag(),
		authPlugin:    connect.AuthPluginFlag(),
		authParams:    connect.AuthParamsFlag(),
		trustCerts:    cmdline.Path("--tlsTrustCertsFilePath", "A PEM file of the authorities to trust; else that key in client.conf, else the system's"),
		listener:      cmdline.String("--listener-name", "Which of the broker's advertised listeners lookups answer with"),
		memoryLimit:   cmdline.Size("-ml,--memory-limit", "The most memory for messages that await a receipt; 0 is no limit"),
		proxyURL:      cmdline.String("--proxy-url", "Refused: pulsar-client-go cannot route by SNI. Give a Pulsar proxy's address as --url"),
		proxyProtocol: cmdline.EnumAnyCase("--proxy-protocol", "How --proxy-url routes", "SNI"),
		stable:        cmdline.StableFlag(),
	}}
}

func (s *session) configure() (err error) {
	f := s.flags
	if s.config, err = connect.Load(s.Env, s.Stderr, f.embedded, f.url, f.context); err != nil {
		return err
	}
	if err := s.refuseProxy(); err != nil {
		return err
	}
	limit := f.memoryLimit.Value
	if text := s.config.Get("memoryLimit"); text != "" && !f.memoryLimit.Given {
		if limit, err = cmdline.ParseSize(text); err != nil {
			return fmt.Errorf("memoryLimit in client.conf: %w", err)
		}
	}
	s.options = pulsar.ClientOptions{
		ListenerName: f.listener.Value, ConnectionTimeout: connectTimeout,
		MemoryLimitBytes: cmp.Or(limit, -1), // The library takes 0 for its default.
	}
	if s.config.EmbeddedDir == "" {
		return s.address()
	}
	if f.authPlugin.Given {
		s.warn("--auth-plugin has no effect on an embedded broker, where every command is a super user")
	}
	return nil
}

// address adds the URL, the credentials, and the settings for TLS if the URL needs them.
func (s *session) address() error {
	address, err := s.config.ServiceAddress(s.flags.url.Value)
	if _, isStopped := errors.AsType[*connect.StoppedError](err); isStopped {
		s.noBroker = err
		return nil
	} else if err != nil {
		return err
	}
	options := &s.options
	options.URL = address.URL
	credentials, err := s.config.Credentials(s.flags.security())
	if err != nil {
		return err
	}
	credentials.PinnedCertFile = address.CertificateFile
	switch scheme, _, _ := strings.Cut(options.URL, "://"); scheme {
	case "pulsar", "http", "ws":
	case "pulsar+ssl", "https", "wss":
		if options.TLSConfig, err = credentials.TLSConfig(); err != nil {
			return err
		}
	default:
		return fmt.Errorf("the URL %q is not of the form pulsar://host:port; the schemes are pulsar, pulsar+ssl, http, https, ws and wss", rest.WithoutPassword(options.URL))
	}
	if credentials.Method != "" {
		options.Authentication = &authentication{credentials: credentials}
	}
	return nil
}

func (s *session) refuseProxy() error {
	proxy := s.flags.proxyURL.Value
	if s.config.EmbeddedDir == "" && !s.flags.proxyURL.Given {
		proxy = s.config.Get("proxyServiceUrl")
	}
	switch {
	case strings.TrimSpace(proxy) == "":
		return nil
	case cmp.Or(s.flags.proxyProtocol.Value, s.config.Get("proxyProtocol")) == "":
		return errors.New("proxy-protocol must be provided with proxy-url")
	default:
		return errors.New("--proxy-url is not supported: pulsar-client-go cannot route by SNI. Give a Pulsar proxy's address as --url")
	}
}

func (s *session) print(text []byte) error {
	_, err := s.Stdout.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		return signaled(syscall.SIGPIPE)
	}
	return err
}

func (s *session) warn(text string) {
	_, _ = fmt.Fprintln(s.Stderr, text) // There is nowhere else to say it.
}
