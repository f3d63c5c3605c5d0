package admin

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func hasFlag(all flags, name string) bool {
	return slices.ContainsFunc(
		all,
		func(flag cmdline.Flag) bool { return slices.Contains(flag.Describe().Names, name) },
	)
}

func wantDistinct(t *testing.T, where string, names []string) {
	t.Helper()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.Errorf("%s has %s twice", where, name)
		}
	}
}

func TestNamesAreDistinct(t *testing.T) {
	var walk func(path string, command *cmdline.Command)
	walk = func(path string, command *cmdline.Command) {
		var names []string
		for _, flag := range command.Flags {
			names = append(names, flag.Describe().Names...)
			if flag.Describe().Help == "" {
				t.Errorf("%s %s has no help", path, flag.Describe().Name())
			}
		}
		for _, child := range command.Subcommands() {
			names = append(append(names, child.Name), child.Aliases...)
			walk(path+" "+child.Name, child)
		}
		wantDistinct(t, path, append(names, "-h", "--help"))
	}
	walk("pulsar-admin", newSession(cli.Process{}).root())
}

func TestRowsAreComplete(t *testing.T) {
	placeholder := regexp.MustCompile(`\{(-[^}]*)\}`)
	for _, g := range groups() {
		for _, row := range g.Commands() {
			name := g.Name + " " + row.Name
			if row.Short == "" || row.Call == "" && row.Run == nil {
				t.Errorf("%s lacks its help or its request", name)
			}
			if strings.Contains(row.Call, " ~") && row.On.resolve == nil {
				t.Errorf("%s has ~ in its request, and no target", name)
			}
			for _, match := range placeholder.FindAllStringSubmatch(row.Call, -1) {
				if !hasFlag(row.Flags, match[1]) {
					t.Errorf("%s has no flag %s for its request", name, match[1])
				}
			}
		}
	}
}

func TestEveryCommandOfPulsarExists(t *testing.T) {
	rows := map[string]command{}
	for _, g := range groups() {
		for _, row := range g.Commands() {
			for _, name := range append([]string{row.Name}, row.Aliases...) {
				rows[g.Name+" "+name] = row
			}
		}
	}
	list, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(list)), "\n")[1:] {
		words := strings.Fields(line)
		for name := range strings.SplitSeq(words[1], ",") {
			row, ok := rows[words[0]+" "+name]
			if !ok {
				t.Errorf("%s %s is missing", words[0], name)
				continue
			}
			for _, spelling := range strings.FieldsFunc(strings.Join(words[2:], ","), func(r rune) bool { return r == ',' }) {
				if !hasFlag(row.Flags, spelling) {
					t.Errorf("%s %s lacks %s", words[0], name, spelling)
				}
			}
		}
	}
}

func TestHelpAtEveryLevel(t *testing.T) {
	wantInHelp := func(path []string, texts ...string) {
		got := run(t, append(path, "--help")...)
		for _, text := range append(texts, "Usage:\n  "+strings.Join(append([]string{"pulsar-admin"}, path...), " ")) {
			if got.code != 0 || !strings.Contains(got.stdout, text) {
				t.Errorf("the help of %v (exit code %d) lacks %q", path, got.code, text)
			}
		}
	}
	wantInHelp(nil, "--admin-url", "topics", "Examples:")
	for _, g := range groups() {
		listed := []string{g.Short}
		for _, row := range g.Commands() {
			if !row.Hidden {
				listed = append(listed, row.Name)
			}
			var shown []string
			for _, flag := range row.Flags {
				if spec := flag.Describe(); !spec.IsHidden {
					shown = append(shown, spec.Name(), spec.Help)
				}
			}
			wantInHelp([]string{g.Name, row.Name}, shown...)
		}
		wantInHelp([]string{g.Name}, listed...)
	}
}

func TestDocumentsAreTheHelpAsMarkdown(t *testing.T) {
	got := run(t, "documents", "generate", "tenants")
	for _, text := range []string{"# tenants\n", "\n## tenants delete\n", "| `-f, --force` | "} {
		if !strings.Contains(got.stdout, text) {
			t.Errorf("the page lacks %q", text)
		}
	}
	if strings.Contains(got.stdout, "# topics") {
		t.Error("the page has a group that was not asked for")
	}
	run(t, "documents", "generate", "tenant").wantFailure(t, "try tenants")
}

func TestExamplesAreValidCommandLines(t *testing.T) {
	t.Chdir(t.TempDir())
	broker := serve(t, func(w http.ResponseWriter, _ *http.Request) { notFound(w, "reached") })
	invocation := regexp.MustCompile(`pulsar-admin ((?:\\\n|[^\n|&>])*)`)
	for _, g := range append(groups(), group{Commands: rootCommands}) {
		for _, row := range g.rows() {
			for _, match := range invocation.FindAllStringSubmatch(row.Example, -1) {
				args, err := shlex.Split(strings.ReplaceAll(match[1], "\\\n", ""))
				if err != nil {
					t.Fatal(err)
				}
				if !row.IsLocal {
					args = append(args, broker)
				}
				got := run(t, args...)
				if got.code != 0 && !strings.Contains(got.stderr, "reached") &&
					!strings.HasPrefix(got.stderr, "open ") {
					t.Errorf("%s: %s", match[0], got.stderr)
				}
			}
		}
	}
}
