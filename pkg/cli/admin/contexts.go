package admin

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/contexts"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func contextCommands() []command {
	named := target{args: []string{"context"}}
	change := func(edit func(*contexts.File, string) error) func(*call) error {
		return func(c *call) error {
			return contexts.Change(
				c.session.Env,
				func(f *contexts.File) error { return edit(f, strings.Join(c.args, "")) },
			)
		}
	}
	rows := []command{
		{Name: "list", Short: "List the contexts, and mark the current one", Run: listContexts},
		{Name: "get", Short: "Show a context, without its secrets", On: named, Run: showContext},
		setContextCommand(named),
		{
			Name:  "use",
			Short: "Make a context the one that commands use unless told otherwise",
			On:    named,
			Run:   change((*contexts.File).Use),
		},
		{
			Name:  "leave",
			Short: "Go back to client.conf",
			Run:   change(func(f *contexts.File, _ string) error { f.Current = ""; return nil }),
		},
		{Name: "delete", Short: "Delete a context", On: named, Run: change((*contexts.File).Delete)},
	}
	for i := range rows {
		rows[i].IsLocal = true
	}
	return rows
}

func listContexts(c *call) error {
	file, err := contexts.Read(c.session.Env)
	if err != nil {
		return err
	}
	if _, err := file.Find(file.Current); file.Current != "" && err != nil {
		c.warn("the current context is missing: %v", err)
	}
	records := output.ArrayOf()
	lines := output.ArrayOf()
	for _, context := range file.Contexts {
		line := context.Name
		isCurrent := context.Name == file.Current
		if isCurrent {
			line += " (current)"
		}
		shown, err := output.ValueOf(context.WithoutSecrets())
		if err != nil {
			return err
		}
		records.Items = append(
			records.Items,
			shown.Pick("name", "webServiceUrl", "brokerServiceUrl").With("current", output.Bool(isCurrent)),
		)
		lines.Items = append(lines.Items, output.Text(line))
	}
	return c.out.ListFor(records, lines.Items)
}

func showContext(c *call) error {
	file, err := contexts.Read(c.session.Env)
	if err != nil {
		return err
	}
	context, err := file.Find(c.args[0])
	if err != nil {
		return err
	}
	shown, err := output.ValueOf(context.WithoutSecrets())
	if err != nil {
		return err
	}
	return c.out.JSON(shown)
}

// setContextCommand takes the root's flags for what those say, so that a command line that works can be saved as it is.
func setContextCommand(named target) command {
	service := cmdline.String(
		"--url",
		"The address for pulsar-client, such as pulsar://host:6650; else it looks topics up at --admin-url",
	)
	certificate := cmdline.Path("--tls-cert-path", "A PEM file of the client's own certificate")
	key := cmdline.Path("--tls-key-path", "A PEM file of its key")
	use := cmdline.Bool("--use", "Make it the current context too")
	return command{
		Name:  "set",
		Short: "Create a context, or change what is given of one",
		On:    named,
		Flags: flags{service, certificate, key, use},
		Long: "Create a context, or change what is given of one. An empty value removes a setting.\n\n" +
			"It saves --admin-url, --auth-plugin, --auth-params, --tls-trust-cert-path, --tls-allow-insecure and\n" +
			"--tls-enable-hostname-verification too. '--auth-params -' reads them from stdin, and so keeps a secret out of the shell's history.",
		Example: "pulsar-admin contexts set prod --admin-url https://pulsar.example:8443 --url pulsar+ssl://pulsar.example:6651 \\\n" +
			"  --auth-plugin token --auth-params file:///etc/pulsar/token",
		Run: func(c *call) error {
			root := c.session.flags
			err := cmp.Or(
				readParams(c, root.authParams),
				makeAbsolute(root.trustCerts, certificate, key),
				checkAddresses(root.url.Value, service.Value),
			)
			if err != nil {
				return err
			}
			if err := login.CheckPaths(root.authParams.Value); err != nil {
				return err
			}
			root.authParams.Value = login.WithAbsolutePaths(root.authParams.Value)
			return contexts.Change(c.session.Env, func(f *contexts.File) error {
				context := f.FindOrAdd(c.args[0])
				if use.Value {
					f.Current = context.Name
				}
				return overrides{
					onto(&context.WebServiceURL, root.url),
					onto(&context.BrokerServiceURL, service),
					onto(&context.AuthPlugin, root.authPlugin),
					onto(&context.AuthParams, root.authParams),
					onto(&context.TrustCertsFile, root.trustCerts),
					onto(&context.CertificateFile, certificate),
					onto(&context.KeyFile, key),
					onto(&context.AllowInsecure, root.allowInsecure),
					ontoOptional(&context.VerifyHostname, root.verifyHostname),
				}.apply(c)
			})
		},
	}
}

func readParams(c *call, params *cmdline.Value[string]) error {
	if params.Value != "-" {
		return nil
	}
	text, err := io.ReadAll(c.session.Stdin)
	params.Value = strings.TrimSpace(string(source.Text(text)))
	if err == nil && params.Value == "" {
		return cmdline.Usagef("--auth-params - found nothing on stdin")
	}
	return err
}

// makeAbsolute is needed because a context is used from any directory.
func makeAbsolute(paths ...*cmdline.Value[string]) (err error) {
	for _, path := range paths {
		if path.Value != "" && err == nil {
			path.Value, err = filepath.Abs(path.Value)
		}
	}
	return err
}

func checkAddresses(admin, service string) error {
	if scheme, host, _ := strings.Cut(service, "://"); service != "" &&
		(host == "" || !strings.Contains(" pulsar pulsar+ssl http https ", " "+scheme+" ")) {
		return fmt.Errorf("the URL %s is not of the form pulsar://host:port",
			strconv.Quote(rest.WithoutPassword(service)))
	}
	if admin == "" {
		return nil
	}
	return new(rest.Client).SetAddress(admin)
}
