// Package cmdline reads command lines as Pulsar's tools read them, and runs them on cobra.
//
// pflag would take -ttl for three flags and 010 for eight. So the words are first matched, here and nowhere else,
// against the flags of the command that they name,
// and rewritten into the one form that cobra cannot misread: each command with its --flag=value, --, positionals.
//
// Invariants:
//   - A command's Run is called only when its flags are parsed, the required ones are there,
//     and it has the positionals that it names.
//   - No error is printed here, and no exit code is chosen.
//
// A tree holds its flags' values, so it serves one run, in the goroutine that called Execute.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Command is a node of a command tree. A tree holds its flags' values, so it is built anew for each run.
type Command struct {
	Name    string
	Aliases []string
	// Short is one line. Long and Example are for the command's own help.
	Short, Long, Example string
	Hidden               bool

	// Args names the positionals, which are all required. A last name that ends in ... takes any number, or none.
	Args []string
	// ArgWords are what the shell offers for them.
	ArgWords []string
	// Flags of the root are accepted in any position.
	Flags []Flag
	// Children is called only if the command line leads here, so that a run does not pay for hundreds of commands.
	Children func() []*Command
	Run      func(ctx context.Context, args []string) error

	children []*Command
}

// Program is a command tree, and what it needs to print help and its version.
type Program struct {
	Root    *Command
	Version string
	Stdout  io.Writer
	Stderr  io.Writer
	// Complete, if there is one, offers the shell what the tree cannot know.
	Complete Completer
}

// Subcommands returns the command's children.
func (c *Command) Subcommands() []*Command {
	if c.children == nil && c.Children != nil {
		c.children = c.Children()
	}
	return c.children
}

func (c *Command) child(name string) *Command {
	for _, child := range c.Subcommands() {
		if child.Name == name || slices.Contains(child.Aliases, name) {
			return child
		}
	}
	return nil
}

// suggest names the few commands that a word may be a misspelling or the start of.
func (c *Command) suggest(word string) string {
	group := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, child := range c.Subcommands() {
		group.AddCommand(&cobra.Command{Use: child.Name, Hidden: child.Hidden, Run: func(*cobra.Command, []string) {}})
	}
	if similar := group.SuggestionsFor(word); len(similar) > 0 && len(similar) <= 3 {
		return "try " + strings.Join(similar, " or ") + ", or "
	}
	return ""
}

// Execute runs a command line. It prints nothing about an error.
func (p Program) Execute(ctx context.Context, args []string) error {
	if slices.Equal(args, []string{"completion", "bash"}) {
		return p.writeBashScript()
	}
	if len(args) > 0 &&
		slices.Contains([]string{"completion", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, args[0]) {
		root := p.Root.toCobra(nil)
		words, path := withLongNames(p.Root, args)
		if p.Complete != nil {
			p.Complete.offer(root, path)
		}
		return p.run(ctx, root, words)
	}
	if len(args) > 0 && args[0] == manualCommand {
		return p.writeManual(args[1:])
	}
	args, err := expandFiles(args)
	if err != nil {
		return err
	}
	line, err := rewrite(p.Root, args)
	switch {
	case line.asksForHelp && line.unknownCommand != nil:
		return line.unknownCommand
	case line.wantsHelp, line.asksForHelp:
		return writeHelp(p.Stdout, line.path)
	case line.wantsVersion:
		_, err = fmt.Fprintln(p.Stdout, p.Version)
		return err
	case errors.Is(err, errNoSubcommand):
		return errors.Join(writeHelp(p.Stderr, line.path), err)
	case err != nil:
		return err
	}
	return p.run(ctx, p.Root.toCobra(line.path[1:]), line.words())
}
