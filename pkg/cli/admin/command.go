package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

type flags = []cmdline.Flag

type group struct {
	Name, Short string
	Aliases     []string
	Hidden      bool
	Commands    func() []command
}

// command is one row of a group's table. Most are one request, and need no Run.
type command struct {
	Name    string
	Aliases []string
	// Short is one line. Long and Example are for the command's own help.
	Short, Long, Example string
	Hidden               bool

	On    target
	Flags flags
	// Call is the request, in the notation of call.request.
	Call string
	// Body returns what is sent with it. It runs first, so it may refuse a combination of flags.
	Body func(*call) (any, error)
	// Print shows the answer. Without it, nothing is printed.
	Print printer
	// Run takes the place of Call, Body and Print.
	Run func(*call) error
	// Probe is the request by which --if-not-exists and --if-exists look first,
	// where Call's own answer does not say whether the thing was there.
	Probe string
	// IsLocal marks a command that needs no broker, and so works while the choice of one is at fault.
	IsLocal bool
}

func (s *session) bindGroup(g group) *cmdline.Command {
	return &cmdline.Command{
		Name: g.Name, Aliases: g.Aliases, Short: g.Short, Hidden: g.Hidden,
		Children: func() (commands []*cmdline.Command) {
			for _, row := range g.rows() {
				commands = append(commands, s.bind(g.Name, row))
			}
			return commands
		},
	}
}

func (s *session) bind(group string, row command) *cmdline.Command {
	row = row.withExistenceFlag()
	return &cmdline.Command{
		Name:    row.Name,
		Aliases: row.Aliases,
		Short:   row.Short,
		Long:    cmp.Or(row.Long, row.Short) + row.On.help(),
		Example: row.Example,
		Hidden:  row.Hidden,
		Args:    row.On.args,
		Flags:   row.Flags,
		Run: func(ctx context.Context, args []string) error {
			c := &call{
				ctx:     ctx,
				session: s,
				flags:   row.Flags,
				args:    args,
				out:     output.Printer{Out: s.Stdout, Format: s.flags.format.Value},
			}
			if !row.IsLocal {
				if err := s.configure(); err != nil {
					return err
				}
				c.out.Compat = s.config.Compat
			}
			if s.isStable {
				c.mask = masks()[group+" "+row.Name]
			}
			if row.On.resolve != nil {
				if err := row.On.resolve(c); err != nil {
					return err
				}
			}
			if c.namespace.IsV1() {
				if err := c.goneIn50("names with a cluster in them"); err != nil {
					return err
				}
			}
			return row.run(c)
		},
	}
}

func (row command) run(c *call) (err error) {
	if row.Run != nil {
		return row.Run(c)
	}
	var body any
	if row.Body != nil {
		body, err = row.Body(c)
		if err != nil {
			return err
		}
	}
	response, err := c.send(row.Call, body)
	if err != nil || row.Print == nil {
		return err
	}
	return row.Print(c.out, response.Body)
}

// withQuery adds a flag, and sends its value in the query.
func (row command) withQuery(key string, flag cmdline.Flag) command {
	separator := "?"
	if strings.Contains(row.Call, "?") {
		separator = "&"
	}
	row.Flags = append(slices.Clip(row.Flags), flag)
	row.Call += separator + key + "={" + flag.Describe().Name() + "}"
	return row
}

// withCall lets the command line decide on the request. adapt is given the row's own.
func (row command) withCall(adapt func(c *call, template string) (string, error)) command {
	plain := row
	row.Run = func(c *call) (err error) {
		plain.Call, err = adapt(c, plain.Call)
		if err != nil {
			return err
		}
		return plain.run(c)
	}
	return row
}

// verbs is commands that have no target yet. Those of one policy start with its get- verb.
type verbs []command

func (v verbs) on(t target) []command {
	for i := range v {
		v[i].On = t
	}
	return v
}

// needsJVM keeps a command's flags, so that its user is told the real reason.
func needsJVM(row command, instead string) command {
	row.Short += " (needs Apache Pulsar's Java tool)"
	row.Run = func(*call) error {
		return fmt.Errorf(
			"%s needs a JVM, which this program does not have: run it with Apache Pulsar's pulsar-admin, or %s",
			row.Name, instead,
		)
	}
	return row
}
