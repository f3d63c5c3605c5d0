package admin

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func documentCommands() []command {
	return []command{
		{
			Name:    "generate",
			Short:   "Print the help of some groups, or of all, as Markdown",
			On:      target{args: []string{"group..."}},
			IsLocal: true,
			Example: "pulsar-admin documents generate tenants namespaces > reference.md",
			Run: func(c *call) error {
				var page strings.Builder
				if err := cmdline.WriteMarkdown(&page, c.session.root(), c.args); err != nil {
					return err
				}
				return c.out.Either(output.Text(page.String()), page.String())
			},
		},
	}
}
