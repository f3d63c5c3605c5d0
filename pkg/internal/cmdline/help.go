package cmdline

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// writeHelp is not cobra's, which cannot show a name such as -ttl.
func writeHelp(out io.Writer, path []*Command) error {
	command := path[len(path)-1]
	var help bytes.Buffer
	fmt.Fprintf(&help, "%s\n\nUsage:\n  %s\n", cmp.Or(command.Long, command.Short), usageLine(path))
	if command.Example != "" {
		fmt.Fprintf(&help, "\nExamples:\n  %s\n", strings.ReplaceAll(command.Example, "\n", "\n  "))
	}
	var commands [][2]string
	for _, child := range command.Subcommands() {
		if !child.Hidden {
			commands = append(commands, [2]string{strings.Join(append([]string{child.Name}, child.Aliases...), ", "), child.Short})
		}
	}
	if len(path) == 1 {
		commands = append(commands, [2]string{"completion", "Print the completion script for bash, zsh, fish or powershell"})
	}
	writeTable(&help, "Commands", commands)
	flags := append(flagRows(command.Flags), [2]string{"-h, --help", "Show this help"})
	if len(path) == 1 {
		flags = append(flags, [2]string{"-v, --version", "Show the version"})
	}
	writeTable(&help, "Flags", flags)
	for _, unit := range [][2]string{
		{"size", "bytes, or a whole number with K, M, G or T, which are powers of 1024"},
		{"time", "seconds, or a whole number with s, m, h, d, w or y"},
	} {
		if slices.ContainsFunc(command.Flags, func(flag Flag) bool { return flag.Type() == unit[0] }) {
			fmt.Fprintf(&help, "\n<%s> is %s.\n", unit[0], unit[1])
		}
	}
	if len(path) > 1 && len(path[0].Flags) > 0 {
		fmt.Fprintf(&help, "\nThe flags in '%s --help' apply too.\n", path[0].Name)
	}
	_, err := help.WriteTo(out)
	return err
}

func usageLine(path []*Command) string {
	command, usage := path[len(path)-1], pathName(path)
	if command.Children != nil {
		return usage + " <command>"
	}
	for _, arg := range command.Args {
		usage += " <" + arg + ">"
	}
	for _, flag := range command.Flags {
		if spec := flag.Describe(); spec.IsRequired {
			usage += " " + spec.Name() + " <" + spec.Kind + ">"
		}
	}
	return usage + " [flags]"
}

func flagRows(flags []Flag) (rows [][2]string) {
	for _, flag := range flags {
		spec := flag.Describe()
		if spec.IsHidden {
			continue
		}
		names := slices.SortedStableFunc(slices.Values(spec.Names[:len(spec.Names)-spec.formerNames]), func(a, b string) int { return len(a) - len(b) })
		left, right := strings.Join(names, ", "), spec.Help
		if spec.needsValue() {
			left += " <" + spec.Kind + ">"
		} else if spec.bare != "true" && spec.bare != "false" {
			left += "[=<" + spec.Kind + ">]"
		}
		if len(spec.Words) > 0 {
			right += " (" + strings.Join(spec.Words, ", ") + ")"
		}
		if spec.IsRequired {
			right += " [required]"
		} else if spec.DefaultText != "" && spec.DefaultText != "false" {
			right += " [default: " + spec.DefaultText + "]"
		}
		rows = append(rows, [2]string{left, right})
	}
	return rows
}

func writeTable(help *bytes.Buffer, title string, rows [][2]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(help, "\n%s:\n", title)
	table := tabwriter.NewWriter(help, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintf(table, "  %s\t%s\n", row[0], row[1]) // A buffer takes everything.
	}
	_ = table.Flush()
}
