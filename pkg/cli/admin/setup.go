package admin

import (
	"errors"
	"io"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// errDifferent ends diff with an exit code of its own, and no message.
var errDifferent = errors.New("the broker differs from the file")

// setupCommands stand directly under the root.
func setupCommands() []command {
	parents := cmdline.Bool(
		"--with-parents",
		"Add the namespaces, tenants and resource groups that they need, without what else is in those",
	)
	file := cmdline.Path("-f,--file", "The set-up file, or - for stdin").Shown("file").Required()
	prune := cmdline.Bool(
		"--prune",
		"Also delete, within each thing that the file names, the settings and things that it leaves out",
	)
	dryRun := cmdline.Bool("--dry-run", "Print the changes, and make none")
	return []command{
		{
			Name:  "export",
			Short: "Print what the broker is set up with, as a file for apply",
			On:    target{args: []string{"name..."}},
			Flags: flags{parents},
			Long: "Print tenants, namespaces, topics and subscriptions, with their policies, grants and schemas, " +
				"and functions with their code, as a file for apply.\n\n" +
				"Each <name> is a tenant, tenant/namespace or tenant/namespace/topic. Without one, it is the whole broker.",
			Example: "pulsar-admin export > setup.yaml\npulsar-admin export acme/orders --with-parents",
			Run:     func(c *call) error { return export(c, setup.Selection{Names: c.args, WithParents: parents.Value}) },
		},
		{
			Name:    "diff",
			Short:   "Print what apply would change; the exit code is 2 if that is anything",
			Flags:   flags{file, prune},
			Example: "pulsar-admin diff -f setup.yaml",
			Run: func(c *call) error {
				plan, err := planOf(c, file.Value, prune.Value)
				if err != nil {
					return err
				}
				if err := printPlan(c, plan); err != nil || len(plan.Changes) == 0 {
					return err
				}
				return errDifferent
			},
		},
		{
			Name:  "apply",
			Short: "Make the broker have what a set-up file says",
			Flags: flags{file, prune, dryRun},
			Long: "Make the broker have what a set-up file says, and print each change. 'export' shows the file's form.\n\n" +
				"The whole file is checked before the first change. Nothing is deleted without --prune.",
			Example: "pulsar-admin apply -f setup.yaml\npulsar-admin apply -f setup.yaml --prune --dry-run",
			Run: func(c *call) error {
				plan, err := planOf(c, file.Value, prune.Value)
				switch {
				case err != nil:
					return err
				case dryRun.Value:
					return printPlan(c, plan)
				}
				return apply(c, plan)
			},
		},
	}
}

func export(c *call, selection setup.Selection) error {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return err
	}
	found, err := setup.Read(c.ctx, client, selection)
	if err != nil {
		return err
	}
	if found.HasSecrets() {
		c.warn("an offload policy has a credential, so keep this output private")
	}
	if found.HasFunctionSecrets() {
		c.warn("a function has secrets, so keep this output private")
	}
	text, err := found.YAML()
	if err != nil {
		return err
	}
	if c.out.Format == output.YAML {
		c.out.Format = ""
	}
	return c.out.Either(found.Document(), text)
}

func readSetup(c *call, path string) (*setup.Setup, error) {
	if path != "-" {
		return setup.ParseFile(path)
	}
	data, err := io.ReadAll(c.session.Stdin)
	if err != nil {
		return nil, err
	}
	return setup.Parse("stdin", data)
}

func planOf(c *call, path string, prune bool) (*setup.Plan, error) {
	wanted, err := readSetup(c, path)
	if err != nil {
		return nil, err
	}
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return nil, err
	}
	return wanted.Plan(c.ctx, client, setup.Options{Prune: prune})
}

func printPlan(c *call, plan *setup.Plan) error {
	return c.out.Series(func(out output.Printer) error {
		for _, change := range plan.Changes {
			if err := out.LineFor(change.Value(), change.String()); err != nil {
				return err
			}
		}
		return nil
	})
}

func apply(c *call, plan *setup.Plan) error {
	return c.out.Series(func(out output.Printer) error {
		return plan.Apply(c.ctx, func(change setup.Change, warning string) error {
			if warning != "" {
				c.warn("%s", warning)
			}
			return out.LineFor(change.Value(), change.String())
		})
	})
}
