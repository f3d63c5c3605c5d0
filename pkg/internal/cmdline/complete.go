package cmdline

import (
	"context"
	_ "embed"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// bashScript takes the place of cobra's, which fails without the bash-completion package.
//
//go:embed completion.bash
var bashScript string

func (p Program) writeBashScript() error {
	function := strings.ReplaceAll(p.Root.Name, "-", "_")
	_, err := io.WriteString(
		p.Stdout,
		strings.NewReplacer("PROGRAM", p.Root.Name, "FUNCTION", function).Replace(bashScript),
	)
	return err
}

// Word is the word that a shell wants completed.
type Word struct {
	// Role is the name of the positional, or of the flag with its dashes, whose value it is.
	Role   string
	Prefix string
	// Earlier has the command's other values, by role.
	Earlier map[string]string
}

// Completer returns what a word may be, and false if it does not know the role.
// The flags on the line have their values by then.
// Nothing follows a candidate that ends in a slash, so that the user can type on.
type Completer func(context.Context, Word) ([]string, bool)

// withLongNames respells the flags before the word that the shell wants completed,
// because cobra knows only their long names.
// It also returns the commands that the words lead through.
func withLongNames(root *Command, words []string) ([]string, []*Command) {
	l := &line{path: []*Command{root}}
	words = slices.Clone(words)
	for i, word := range words[:len(words)-1] {
		name, _, hasValue := strings.Cut(word, "=")
		if spec := l.find(name); spec != nil {
			words[i] = "--" + spec.key() + word[len(name):]
			if !spec.needsValue() && !hasValue {
				words[i] += "=" + spec.bare
			}
		} else if child := l.command().child(word); child != nil {
			l.path = append(l.path, child)
		}
	}
	return words, l.path
}

// offer lets the completer answer for the positionals and the flags of the commands on the path.
func (complete Completer) offer(root *cobra.Command, path []*Command) {
	target := root
	leaf := path[len(path)-1]
	for i, command := range path {
		if i > 0 {
			target, _, _ = target.Find([]string{command.Name}) // toCobra has added it.
		}
		for _, flag := range command.Flags {
			if spec := flag.Describe(); len(spec.Words) == 0 && spec.needsValue() {
				// It fails only for a flag that is missing, or that has a function already.
				_ = target.RegisterFlagCompletionFunc(
					spec.key(),
					complete.function(leaf, func([]string) string { return spec.Name() }),
				)
			}
		}
	}
	if len(leaf.Args) > 0 && leaf.ArgWords == nil {
		target.ValidArgsFunction = complete.function(leaf, func(args []string) string {
			if role := leaf.Args[min(len(args), len(leaf.Args)-1)]; len(args) < len(leaf.Args) ||
				strings.HasSuffix(role, "...") {
				return role
			}
			return ""
		})
	}
}

func (complete Completer) function(command *Command, roleOf func(args []string) string) cobra.CompletionFunc {
	return func(running *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		word := Word{Role: roleOf(args), Prefix: prefix, Earlier: map[string]string{}}
		for i, arg := range args[:min(len(args), len(command.Args))] {
			word.Earlier[command.Args[i]] = arg
		}
		for _, flag := range command.Flags {
			word.Earlier[flag.Describe().Name()] = flag.Describe().text
		}
		found, isKnown := complete(running.Context(), word)
		if !isKnown {
			return nil, cobra.ShellCompDirectiveDefault
		}
		found = slices.DeleteFunc(found, func(name string) bool { return !strings.HasPrefix(name, prefix) })
		if slices.ContainsFunc(found, func(name string) bool { return strings.HasSuffix(name, "/") }) {
			return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}
