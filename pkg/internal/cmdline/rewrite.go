package cmdline

import (
	"slices"
	"strconv"
	"strings"
)

// line is a command line that has been matched against a tree.
type line struct {
	path        []*Command // From the root to the command.
	flags       []given
	positionals []string
	seen        map[*Spec]bool

	wantsHelp, wantsVersion bool
	// asksForHelp is set by the word help, which unlike -h is refused beside a command that does not exist.
	asksForHelp    bool
	unknownCommand error
}

const errNoSubcommand = usageError("Missing required subcommand")

// given is one use of a flag.
type given struct {
	spec  *Spec
	value string
}

// rewrite reads as far as it can, so that -h is noticed even after a mistake.
func rewrite(root *Command, words []string) (*line, error) {
	l := &line{path: []*Command{root}, seen: map[*Spec]bool{}}
	var first error
	for len(words) > 0 {
		var err error
		words, err = l.take(words[0], words[1:])
		if first == nil {
			first = err
		}
	}
	if first == nil {
		first = l.check()
	}
	return l, first
}

func (l *line) command() *Command { return l.path[len(l.path)-1] }

// words puts each flag directly after the command that declares it,
// because a command and the root may have flags of one name.
func (l *line) words() []string {
	var words []string
	for _, command := range l.path {
		words = append(words, command.Name)
		for _, use := range l.flags {
			if slices.ContainsFunc(command.Flags, func(flag Flag) bool { return flag.Describe() == use.spec }) {
				words = append(words, "--"+use.spec.key()+"="+use.value)
			}
		}
	}
	return slices.Concat(words[1:], []string{"--"}, l.positionals)
}

// find lets a command's own flag hide one of the root's.
func (l *line) find(name string) *Spec {
	for _, command := range slices.Backward(l.path) {
		for _, flag := range command.Flags {
			if spec := flag.Describe(); slices.Contains(spec.Names, name) {
				return spec
			}
		}
	}
	return nil
}

// take reads a word, and perhaps its value, and returns the words that are left.
func (l *line) take(word string, rest []string) ([]string, error) {
	name, value, hasValue := strings.Cut(word, "=")
	switch spec := l.find(name); {
	case word == "--":
		l.positionals = append(l.positionals, rest...)
		return nil, nil
	case spec != nil:
		return l.takeFlag(spec, value, hasValue, rest)
	case word == "-h" || word == "--help":
		l.wantsHelp = true
	case word == "-v" || word == "--version":
		l.wantsVersion = true
	case len(word) > 2 && word[0] == '-' && word[1] != '-' && l.find(word[:2]) != nil:
		return l.takeCluster(word, rest)
	case len(word) > 1 && word[0] == '-' && !isNumber(word):
		return rest, Usagef("Unknown option: %s", Quote(word))
	default:
		return rest, l.takeWord(word, rest)
	}
	return rest, nil
}

func isNumber(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return err == nil
}

func (l *line) takeWord(word string, rest []string) error {
	group := l.command()
	if child := group.child(word); child != nil {
		l.path = append(l.path, child)
		return nil
	}
	// A name may stand before its verb, as in "topics my-topic stats".
	isBeforeVerb := len(l.path) > 1 && len(rest) > 0 && group.child(rest[0]) != nil
	// Here help is never a name, or "topics help delete" would delete a topic.
	if group.Children != nil && word == "help" {
		l.asksForHelp = true
		return nil
	}
	if group.Children != nil && !isBeforeVerb {
		l.unknownCommand = Usagef("Unknown command %s: %ssee '%s --help'",
			Quote(word), group.suggest(word), pathName(l.path))
		return l.unknownCommand
	}
	l.positionals = append(l.positionals, word)
	return nil
}

func (l *line) takeFlag(spec *Spec, value string, hasValue bool, rest []string) ([]string, error) {
	switch {
	case hasValue:
	case !spec.needsValue():
		value = spec.bare
	case len(rest) == 0:
		return nil, Usagef("Missing required parameter for option '%s' (<%s>)", spec.Name(), spec.Kind)
	case l.isOption(rest[0]):
		return rest[1:], Usagef("Expected parameter for option '%s' but found %s", spec.Name(), Quote(rest[0]))
	default:
		value = rest[0]
		rest = rest[1:]
	}
	if l.seen[spec] && !spec.IsRepeatable {
		return rest, Usagef("option '%s' should be specified only once", spec.Name())
	}
	l.seen[spec] = true
	l.flags = append(l.flags, given{spec, value})
	return rest, nil
}

// isOption keeps a forgotten value from swallowing the next flag. Any other word that starts with a dash is a value.
func (l *line) isOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(word, "-") && (word == "--" || word == "-h" || word == "--help" || l.find(name) != nil)
}

// takeCluster reads one-letter flags in a row. The first that needs a value has the rest of the word.
func (l *line) takeCluster(word string, rest []string) ([]string, error) {
	for letters := word[1:]; letters != ""; {
		spec := l.find("-" + letters[:1])
		if spec == nil {
			return rest, Usagef("Unknown option: %s", Quote(word))
		}
		letters = letters[1:]
		if value, hasEquals := strings.CutPrefix(letters, "="); hasEquals || spec.needsValue() {
			return l.takeFlag(spec, value, letters != "", rest)
		}
		if _, err := l.takeFlag(spec, "", false, nil); err != nil {
			return rest, err
		}
	}
	return rest, nil
}

func (l *line) check() error {
	command := l.command()
	if command.Run == nil {
		return errNoSubcommand
	}
	for _, flag := range command.Flags {
		if spec := flag.Describe(); spec.IsRequired && !l.seen[spec] {
			return Usagef("Missing required option: '%s=<%s>'", spec.Name(), spec.Kind)
		}
	}
	required := command.Args
	isOpen := len(required) > 0 && strings.HasSuffix(required[len(required)-1], "...")
	if isOpen {
		required = required[:len(required)-1]
	}
	if given := len(l.positionals); given < len(required) {
		return Usagef("Missing required parameter: '<%s>'", required[given])
	} else if given > len(required) && !isOpen {
		return Usagef("Unmatched argument: %s", Quote(l.positionals[len(required)]))
	}
	return nil
}

func pathName(path []*Command) string {
	names := make([]string, len(path))
	for i, command := range path {
		names[i] = command.Name
	}
	return strings.Join(names, " ")
}
