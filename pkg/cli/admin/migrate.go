package admin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/migrate"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func migrateCommand() command {
	from := newSideFlags("--from", "source")
	to := newSideFlags("--to", "target")
	dryRun := cmdline.Bool("--dry-run", "Print what would be done, and change nothing")
	return command{
		Name:  "migrate",
		Short: "Copy tenants, namespaces or topics to another broker, with their messages and subscriptions",
		On:    target{args: []string{"name", "name..."}},
		Flags: slices.Concat(flags{dryRun}, from.all(), to.all()),
		Long: "Copy the set-up, the schemas, the messages and each subscription's position from one broker to another, and compare the two.\n" +
			"Each <name> is a tenant, tenant/namespace or tenant/namespace/topic. The side that no flag names is this command's own broker.\n\n" +
			"The source is only read. Running it again goes on where it stopped, and brings what is new. The exit code is 2 if the two differ.",
		Example: "pulsar-admin migrate acme --to http://cluster.example:8080 --dry-run\npulsar-admin migrate acme/shop/orders --to-embedded=copy",
		Run: func(c *call) error {
			if !from.isNamed() && !to.isNamed() {
				return cmdline.Usagef("Name the other broker, with --to or --from")
			}
			c.session.hostnameSetting = fmt.Sprintf("%s=false or %s=false (the setting tlsEnableHostnameVerification)",
				from.verifyHostname.Name(), to.verifyHostname.Name())
			source, err := from.open(c.ctx, c.session)
			if err != nil {
				return fmt.Errorf("the source: %w", err)
			}
			target, err := to.open(c.ctx, c.session)
			if err != nil {
				return fmt.Errorf("the target: %w", err)
			}
			m, err := migrate.Prepare(c.ctx, source, target, c.args)
			if err != nil {
				return explainPreparation(err)
			}
			defer m.Close()
			for _, note := range m.Notes {
				c.warn("%s", note)
			}
			return c.out.Series(func(out output.Printer) error {
				report := &migrationReport{call: c, out: out}
				if dryRun.Value {
					return report.foretell(m)
				}
				return report.run(m)
			})
		},
	}
}

// explainPreparation adds what to do about the usual mistakes.
func explainPreparation(err error) error {
	if _, isNoTenant := errors.AsType[setup.NoTenantError](err); isNoTenant {
		return hintedError{err, "A single word is a tenant. Write a topic as public/default/NAME, " +
			"and a directory as --to-embedded=DIR."}
	}
	if _, isUnreachable := errors.AsType[*rest.UnreachableError](err); isUnreachable {
		return hintedError{err, "Both brokers must be running: check that one, and its address."}
	}
	return err
}
