package cmdline

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
)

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
		writeSection(&page, []*Command{root, group})
	}
	_, err := page.WriteTo(out)
	return err
}

func writeSection(page *bytes.Buffer, path []*Command) {
	command := path[len(path)-1]
	text := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`)
	fmt.Fprintf(page, "%s %s\n\n%s\n\n```shell\n%s\n```\n\n", strings.Repeat("#", len(path)-1), pathName(path[1:]),
		text.Replace(cmp.Or(command.Long, command.Short)), usageLine(path))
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
	for _, child := range command.Subcommands() {
		if !child.Hidden {
			writeSection(page, append(path[:len(path):len(path)], child))
		}
	}
}
