package cmdline

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

// helpPage is not cobra's, which cannot show a name such as -ttl.
type helpPage struct {
	bytes.Buffer
	// width is the terminal's. It is 0 for a pipe, where grep should find each flag on one line.
	width int
}

func writeHelp(out io.Writer, path []*Command) error {
	var page helpPage
	page.width, _ = terminal.Size(out)
	page.describe(path)
	_, err := page.WriteTo(out)
	return err
}

func (h *helpPage) describe(path []*Command) {
	command := path[len(path)-1]
	isRoot := len(path) == 1
	h.prose(cmp.Or(command.Long, command.Short))
	fmt.Fprintf(&h.Buffer, "\nUsage:\n  %s\n", usageLine(path))
	commands := commandRows(command)
	flags := append(flagRows(command.Flags), [2]string{"-h, --help", "Show this help"})
	if isRoot && command.Children != nil {
		commands = append(commands,
			[2]string{"completion", "Print the completion script for bash, zsh, fish or powershell"},
			[2]string{"help", "Show the help of a command"})
	}
	if isRoot {
		flags = append(flags, [2]string{"-v, --version", "Show the version"})
	}
	h.table("Commands", commands)
	h.table("Flags", flags)
	for _, unit := range [][2]string{
		{"size", "bytes, or a whole number with K, M, G or T, which are powers of 1024"},
		{"time", "seconds, or a whole number with s, m, h, d, w or y"},
	} {
		if slices.ContainsFunc(command.Flags, func(flag Flag) bool { return flag.Type() == unit[0] }) {
			h.prose(fmt.Sprintf("\n<%s> is %s.", unit[0], unit[1]))
		}
	}
	if !isRoot && len(path[0].Flags) > 0 {
		h.prose(fmt.Sprintf("\nThe flags in '%s --help' apply too.", path[0].Name))
	}
	// Examples are last, where they stay on the screen. They are not wrapped, so that they can be pasted.
	if command.Example != "" {
		fmt.Fprintf(&h.Buffer, "\nExamples:\n  %s\n", strings.ReplaceAll(command.Example, "\n", "\n  "))
	}
}

func (h *helpPage) prose(text string) {
	if h.width > 0 {
		// A line break inside a sentence was placed for another width.
		text = regexp.MustCompile(`(\S)\n(\S)`).ReplaceAllString(text, "$1 $2")
		text = wordwrap.WrapString(text, uint(h.width-1))
	}
	h.WriteString(text + "\n")
}

// table wraps each meaning within its column. A name that would leave that too little room gets a line of its own.
func (h *helpPage) table(title string, rows [][2]string) {
	if len(rows) == 0 {
		return
	}
	const indent, gap = 2, 3
	column := 0
	for _, row := range rows {
		column = max(column, indent+len(row[0])+gap)
	}
	if h.width > 0 {
		column = min(column, h.width*2/5)
	}
	margin := "\n" + strings.Repeat(" ", column)
	fmt.Fprintf(&h.Buffer, "\n%s:\n", title)
	for _, row := range rows {
		name := strings.Repeat(" ", indent) + row[0]
		meaning := row[1]
		if h.width > 0 {
			meaning = wordwrap.WrapString(meaning, uint(h.width-1-column))
		}
		if len(name)+gap > column {
			name += margin
		}
		fmt.Fprintf(&h.Buffer, "%-*s%s\n", column, name, strings.ReplaceAll(meaning, "\n", margin))
	}
}

func commandRows(command *Command) (rows [][2]string) {
	for _, child := range command.Subcommands() {
		if !child.Hidden {
			rows = append(
				rows,
				[2]string{strings.Join(append([]string{child.Name}, child.Aliases...), ", "), child.Short},
			)
		}
	}
	return rows
}

func usageLine(path []*Command) string {
	command := path[len(path)-1]
	usage := pathName(path)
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
		names := slices.SortedStableFunc(
			slices.Values(spec.Names[:len(spec.Names)-spec.formerNames]),
			func(a, b string) int { return len(a) - len(b) },
		)
		left := strings.Join(names, ", ")
		right := spec.Help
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
