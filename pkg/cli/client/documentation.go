package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func documentationCommand(out io.Writer, commands func() []*cmdline.Command) *cmdline.Command {
	wanted := cmdline.List("-n,--command-names", "The commands to describe; else all")
	return &cmdline.Command{
		Name:  "generate_documentation",
		Short: "Print the commands and their flags as Markdown",
		Flags: []cmdline.Flag{wanted},
		Run: func(context.Context, []string) error {
			all := commands()
			chosen := all
			if wanted.Given {
				chosen = nil
			}
			for _, name := range wanted.Value {
				at := slices.IndexFunc(all, func(command *cmdline.Command) bool { return command.Name == name })
				if at < 0 {
					return cmdline.Usagef("Unknown command %s: see 'pulsar-client --help'", cmdline.Quote(name))
				}
				chosen = append(chosen, all[at])
			}
			var page strings.Builder
			for _, command := range chosen {
				describe(&page, command)
			}
			_, err := io.WriteString(out, page.String())
			return err
		},
	}
}

func describe(page *strings.Builder, command *cmdline.Command) {
	fmt.Fprintf(
		page,
		"## %s\n\n%s\n\n\n```shell\n$ pulsar-client %[1]s [options]\n```\n\n|Flag|Description|Default|\n|---|---|---|\n",
		command.Name,
		command.Short,
	)
	for _, flag := range command.Flags {
		spec := flag.Describe()
		fmt.Fprintf(page, "| `[%s]` | %s|%s|\n", strings.Join(spec.Names, ", "), spec.Help, spec.DefaultText)
	}
	page.WriteByte('\n')
}
