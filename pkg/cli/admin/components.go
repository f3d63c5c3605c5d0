package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// component is a kind of code that a cluster runs: functions, sources or sinks. Most of their commands are alike.
type component struct {
	noun, root string
	// builtIns is the path that lists those that come with the cluster, and reload the one that reads them again.
	builtIns, reload string
	list             printer
	deleted, example string
}

// componentName is the part of a component's settings that says which one it is.
type componentName struct {
	Tenant    string `json:"tenant"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n *componentName) namespaceFlags() overrides {
	return overrides{
		onto(&n.Tenant, cmdline.String("--tenant", "The tenant; else public")),
		onto(&n.Namespace, cmdline.String("--namespace", "The namespace within it; else default")),
	}
}

func (n *componentName) flags(kind component) overrides {
	parts := append(n.namespaceFlags(), onto(&n.Name, cmdline.String("--name", "The "+kind.noun+"'s name")))
	if kind.noun != "function" {
		return parts
	}
	whole := cmdline.String("--fqfn", "tenant/namespace/name, in place of those three flags")
	return append(slices.Clone(parts), override{whole, func(*call) error {
		if slices.ContainsFunc(parts, func(part override) bool { return part.flag.Describe().Given }) {
			return cmdline.Usagef("--fqfn takes the place of --tenant, --namespace and --name: give one or the other")
		}
		names := strings.Split(whole.Value, "/")
		if len(names) != 3 || slices.Contains(names, "") {
			return cmdline.Usagef("Invalid value for option '--fqfn': %s is not tenant/namespace/name",
				cmdline.Quote(whole.Value))
		}
		*n = componentName{names[0], names[1], names[2]}
		return nil
	}})
}

// namespacePath also fills in the defaults.
func (n *componentName) namespacePath(kind component) string {
	n.Tenant = cmp.Or(n.Tenant, "public")
	n.Namespace = cmp.Or(n.Namespace, "default")
	return kind.root + escapedPath(n.Tenant, n.Namespace)
}

func (n *componentName) path(kind component) (string, error) {
	if strings.TrimSpace(n.Name) == "" {
		return "", cmdline.Usagef("Missing required option: '--name=<text>'")
	}
	return n.namespacePath(kind) + escapedPath(n.Name), nil
}

// one gives a command the flags that name a component, whose path is then ~.
func (kind component) one(row command) command {
	var name componentName
	naming := name.flags(kind)
	row.Flags = append(naming.flags(), row.Flags...)
	row.On.resolve = func(c *call) (err error) {
		if err = naming.apply(c); err == nil {
			c.path, err = name.path(kind)
		}
		return err
	}
	return row
}

// instances is one for a command that may be narrowed to an instance.
func (kind component) instances(row command) command {
	instance := cmdline.Int32("--instance-id", "Only this instance; the first is 0")
	row.Flags = flags{instance}
	row = kind.one(row)
	resolve := row.On.resolve
	row.On.resolve = func(c *call) error {
		err := resolve(c)
		if instance.Given {
			c.path += fmt.Sprint("/", instance.Value)
		}
		return err
	}
	return row
}

// commands takes the function that declares the kind's settings.
func (kind component) commands(declare func() deployment) []command {
	a := "a " + kind.noun
	var name componentName
	naming := name.namespaceFlags()
	namespace := target{resolve: func(c *call) error {
		err := naming.apply(c)
		c.path = name.namespacePath(kind)
		return err
	}}
	creation := declare()
	update := declare()
	newCredentials := cmdline.Bool("--update-auth-data", "Let it run with the credentials of this command from now on")
	return []command{
		{
			Name:  "list",
			Short: "List a namespace's " + kind.noun + "s",
			On:    namespace,
			Flags: naming.flags(),
			Call:  "GET ~",
			Print: kind.list,
		},
		{
			Name: "create", Short: "Deploy " + a, Flags: creation.settings.flags(), Example: kind.example,
			Run: func(c *call) error { return creation.send(c, kind, http.MethodPost, "Created successfully") },
		},
		{
			Name:  "update",
			Short: "Change the code or the settings of " + a,
			Flags: append(update.settings.flags(), newCredentials),
			Run: func(c *call) error {
				options := rest.Part{
					Name:  "updateOptions",
					Value: map[string]bool{"updateAuthData": newCredentials.Value},
				}
				return update.send(c, kind, http.MethodPut, "Updated successfully", options)
			},
		},
		kind.one(
			command{
				Name:  "get",
				Short: "Show the settings of " + a,
				Call:  "GET ~",
				Print: parsed(output.Printer.ComponentConfig),
			},
		),
		kind.one(command{Name: "delete", Short: "Delete " + a, Call: "DELETE ~", Print: asResult(kind.deleted)}),
		kind.instances(
			command{
				Name:    "status",
				Aliases: []string{"getstatus"},
				Short:   "Show whether " + a + " is running",
				Call:    "GET ~/status",
				Print:   asJSON,
			},
		),
		kind.instances(
			command{Name: "start", Short: "Start " + a, Call: "POST ~/start", Print: asMessage("Started successfully")},
		),
		kind.instances(
			command{Name: "stop", Short: "Stop " + a, Call: "POST ~/stop", Print: asMessage("Stopped successfully")},
		),
		kind.instances(
			command{
				Name:  "restart",
				Short: "Stop " + a + " and start it again",
				Call:  "POST ~/restart",
				Print: asMessage("Restarted successfully"),
			},
		),
		{
			Name:  "available-" + kind.noun + "s",
			Short: "List the " + kind.noun + "s that come with the cluster",
			Run:   kind.listBuiltIns,
		},
		{
			Name:  "reload",
			Short: "Have the cluster read its own " + kind.noun + "s again",
			Call:  "POST " + kind.root + kind.reload,
		},
		needsJVM(
			command{
				Name:  "localrun",
				Short: "Run " + a + " on this machine",
				Flags: append(declare().settings.flags(), localRunFlags()...),
			},
			"deploy it with 'create'",
		),
	}
}

func localRunFlags() (all flags) {
	for spellings := range strings.FieldsSeq(`--broker-service-url,--brokerServiceUrl --web-service-url --state-storage-service-url,--stateStorageServiceUrl
		--client-auth-plugin,--clientAuthPlugin --client-auth-params,--clientAuthParams --tls-trust-cert-path,--tls_trust_cert_path
		--instance-id-offset,--instanceIdOffset --runtime --secrets-provider-classname --secrets-provider-config --metrics-port-start`) {
		all = append(all, cmdline.String(spellings, "For the Java runner").Hidden())
	}
	for spellings := range strings.FieldsSeq("--use-tls,--use_tls --tls-allow-insecure,--tls_allow_insecure " +
		"--hostname-verification-enabled,--hostname_verification_enabled") {
		all = append(all, cmdline.Bool(spellings, "For the Java runner").Hidden())
	}
	return all
}
