package cmdline

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (p Program) run(ctx context.Context, root *cobra.Command, args []string) error {
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.TraverseChildren = true
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetArgs(args)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return asUsage(err) })
	err := root.ExecuteContext(ctx)
	if _, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return asUsage(err) // Cobra does not pass a group's flags through that function.
	}
	return err
}

func asUsage(err error) error {
	if usage, ok := errors.AsType[usageError](err); ok {
		return usage
	}
	return usageError(err.Error())
}

// toCobra builds only the commands on the path, or all of them if it is nil.
func (c *Command) toCobra(path []*Command) *cobra.Command {
	command := &cobra.Command{Use: c.Name, Aliases: c.Aliases, Short: c.Short, Hidden: c.Hidden, ValidArgs: c.ArgWords}
	if c.Run != nil {
		command.RunE = func(command *cobra.Command, args []string) error { return c.Run(command.Context(), args) }
	}
	set := command.Flags()
	if c.Children != nil {
		set = command.PersistentFlags()
	}
	for _, flag := range c.Flags {
		register(command, set, flag)
	}
	switch {
	case path == nil:
		for _, child := range c.Subcommands() {
			command.AddCommand(child.toCobra(nil))
		}
	case len(path) > 0:
		command.AddCommand(path[0].toCobra(path[1:]))
	}
	return command
}

// register leaves out one-letter names, which may be a root flag's on one command and another's on the next.
func register(command *cobra.Command, set *pflag.FlagSet, flag Flag) {
	spec := flag.Describe()
	registered := set.VarPF(flag, spec.key(), "", spec.Help)
	registered.Hidden = spec.IsHidden
	if !spec.needsValue() {
		registered.NoOptDefVal = "true"
	}
	if len(spec.Words) > 0 {
		// It fails only for a flag that is missing, or that has a function already.
		_ = command.RegisterFlagCompletionFunc(spec.key(),
			cobra.FixedCompletions(spec.Words, cobra.ShellCompDirectiveNoFileComp))
	}
}
