package cmdline

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// manualCommand, with "markdown" or "roff", prints the whole of a program's help.
// The reference and the man pages are made so.
const manualCommand = "__manual"

func (p Program) writeManual(args []string) error {
	var page bytes.Buffer
	switch strings.Join(args, " ") {
	case "markdown":
		for path := range walk([]*Command{p.Root}) {
			writeSection(&page, path, 0)
		}
		page.Truncate(page.Len() - 1)
	case "roff":
		writeRoff(&page, p.Root)
	default:
		return Usagef("%s takes markdown or roff", manualCommand)
	}
	_, err := page.WriteTo(p.Stdout)
	return err
}

// walk yields the path to a command, and then to each below it that is not hidden.
func walk(path []*Command) iter.Seq[[]*Command] {
	return func(yield func([]*Command) bool) {
		if !yield(path) {
			return
		}
		for _, child := range path[len(path)-1].Subcommands() {
			if child.Hidden {
				continue
			}
			for below := range walk(append(slices.Clip(path), child)) {
				if !yield(below) {
					return
				}
			}
		}
	}
}

// WriteMarkdown writes the help of some of the root's groups, or else of all that are not hidden, as a reference page.
func WriteMarkdown(out io.Writer, root *Command, groups []string) error {
	if len(groups) == 0 {
		for _, group := range root.Subcommands() {
			if !group.Hidden {
				groups = append(groups, group.Name)
			}
		}
	}
	var page bytes.Buffer
	for _, name := range groups {
		group := root.child(name)
		if group == nil {
			return Usagef("Unknown group %s: %ssee '%s --help'", Quote(name), root.suggest(name), root.Name)
		}
		for path := range walk([]*Command{root, group}) {
			writeSection(&page, path, 1)
		}
	}
	_, err := page.WriteTo(out)
	return err
}

// writeSection leaves so many of the path's first commands out of the heading.
func writeSection(page *bytes.Buffer, path []*Command, skipped int) {
	command := path[len(path)-1]
	text := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`)
	fmt.Fprintf(page, "%s %s\n\n%s\n\n```shell\n%s\n```\n\n", strings.Repeat("#", len(path)-skipped),
		pathName(path[skipped:]), text.Replace(cmp.Or(command.Long, command.Short)), usageLine(path))
	if rows := flagRows(command.Flags); len(rows) > 0 {
		page.WriteString("| Flag | Meaning |\n|---|---|\n")
		for _, row := range rows {
			fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(row[0], "|", `\|`), text.Replace(row[1]))
		}
		page.WriteString("\n")
	}
	if command.Example != "" {
		fmt.Fprintf(page, "For example:\n\n```shell\n%s\n```\n\n", command.Example)
	}
}

func writeRoff(page *bytes.Buffer, root *Command) {
	// \& keeps a line that starts with a dot or a quote from being a request.
	escaper := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&")
	text := func(plain string) string { return `\&` + escaper.Replace(plain) }
	fmt.Fprintf(page, ".TH %s 1 \"\" pulsarkit\n.SH NAME\n%s \\- %s\n.SH DESCRIPTION\n", strings.ToUpper(root.Name),
		root.Name, escaper.Replace(root.Short))
	for path := range walk([]*Command{root}) {
		command := path[len(path)-1]
		if len(path) > 1 {
			fmt.Fprintf(page, ".SS %s\n", text(pathName(path[1:])))
		}
		fmt.Fprintf(page, ".B %s\n.PP\n%s\n", text(usageLine(path)), text(cmp.Or(command.Long, command.Short)))
		for _, row := range flagRows(command.Flags) {
			fmt.Fprintf(page, ".TP\n.B %s\n%s\n", text(row[0]), text(row[1]))
		}
		if command.Example != "" {
			fmt.Fprintf(page, ".PP\nFor example:\n.RS\n.EX\n%s\n.EE\n.RE\n", text(command.Example))
		}
		if len(path) == 1 {
			page.WriteString(".SH COMMANDS\n")
		}
	}
}
