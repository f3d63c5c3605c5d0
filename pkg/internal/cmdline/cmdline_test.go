package cmdline

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// execute runs a line on a small tree, and returns the flags that were given and the positionals, or what was printed.
func execute(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	global := []Flag{
		String("--url", "Where"),
		String("--plugin", "The root's"),
		String("--embedded", "Optional value").Bare("default"),
	}
	own := []Flag{
		Seconds("--messageTTL,-ttl", "Age"),
		Int32("-n,--count", "How many"),
		String("-t,--text", "Any").Formerly("--oldText"),
		Bool("-f,--force", "Switch"),
		Bool("-g", "Another"),
		Bool("-sbs", "On by default").Default("true"),
		List("-l,--list", "Items"),
		Map("-p", "Pairs"),
		String("--plugin", "The command's"),
		Bool("--secret", "Unlisted").Hidden(),
	}
	report := func(_ context.Context, args []string) error {
		for i, flag := range slices.Concat(global, own) {
			if i < len(global) && flag.Describe().Given {
				out.WriteString("root")
			}
			if flag.Describe().Given {
				fmt.Fprintf(&out, "%s=%v ", flag.Describe().Name(), flag.Get())
			}
		}
		_, err := fmt.Fprint(&out, args)
		return err
	}
	root := &Command{Name: "tool", Short: "A tool", Flags: global, Children: func() []*Command {
		return []*Command{{Name: "topics", Short: "A group", Children: func() []*Command {
			return []*Command{
				{
					Name:    "set",
					Aliases: []string{"put"},
					Short:   "Set it",
					Args:    []string{"topic"},
					Flags:   own,
					Run:     report,
				},
				{
					Name:  "need",
					Args:  []string{"name..."},
					Flags: []Flag{String("--role", "Who").Required()},
					Run:   report,
				},
			}
		}}}
	}}
	err := Program{Root: root, Version: "version 1", Stdout: &out, Stderr: &out}.Execute(ctx, args)
	return out.String(), err
}

func TestAcceptedLines(t *testing.T) {
	for line, want := range map[string]string{
		"topics set a":                            "[a]",
		"topics put a -ttl 10m":                   "--messageTTL=600 [a]",
		"topics set -ttl=600 a":                   "--messageTTL=600 [a]",
		"topics set a -ttl5":                      "--text=tl5 [a]",
		"topics set a -n010":                      "--count=10 [a]",
		"topics set a -n -1":                      "--count=-1 [a]",
		"topics set a -n=4 --text=x=y":            "--count=4 --text=x=y [a]",
		"topics set a --oldText -x":               "--text=-x [a]",
		"topics set -fgn 3 a":                     "--count=3 --force=true -g=true [a]",
		"topics set a -f=FALSE -sbs":              "--force=false -sbs=false [a]",
		"topics set a -l x,,y,, -l z":             "--list=[x  y z] [a]",
		"topics set a -p k=1,l=2 -p m==":          "-p=map[k:1,l=2 m:=] [a]",
		"topics set -- --force":                   "[--force]",
		"topics set -7":                           "[-7]",
		"topics a set":                            "[a]",
		"topics set set":                          "[set]",
		"topics --url u set a":                    "root--url=u [a]",
		"--embedded topics set a":                 "root--embedded=default [a]",
		"topics set a --embedded=dir":             "root--embedded=dir [a]",
		"--plugin x topics set a --plugin y":      "root--plugin=x --plugin=y [a]",
		"topics need --role r a b":                "[a b]",
		"topics set a --text @@at --list @absent": "--text=@at --list=[@absent] [a]",
		"topics set --bogus -v":                   "version 1\n",
	} {
		if got, err := execute(t.Context(), strings.Fields(line)...); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", line, got, err, want)
		}
	}
}

func TestRefusedLines(t *testing.T) {
	for line, want := range map[string]string{
		"topics sett a":                     "Unknown command 'sett': try set, or see 'tool topics --help'",
		"topics frobnicate a":               "Unknown command 'frobnicate': see 'tool topics --help'",
		"topics set":                        "Missing required parameter: '<topic>'",
		"topics set a b":                    "Unmatched argument: 'b'",
		"topics set a -f true":              "Unmatched argument: 'true'",
		"topics set a --forc":               "Unknown option: '--forc'",
		"topics set a -fx":                  "Unknown option: '-fx'",
		"topics set a -n":                   "Missing required parameter for option '--count' (<n>)",
		"topics set a -t --force":           "Expected parameter for option '--text' but found '--force'",
		"topics set a -t -h":                "Expected parameter for option '--text' but found '-h'",
		"topics set a -f --force":           "option '--force' should be specified only once",
		"topics set a -n 0x10":              "Invalid value for option '--count': '0x10' is not an int",
		"topics set a -n 2147483648":        "Invalid value for option '--count': '2147483648' is not an int",
		"topics set a --force=yes":          "Invalid value for option '--force': 'yes' is not a boolean",
		"topics set a -p =1":                "Invalid value for option '-p': '=1' is not key=value",
		"topics need":                       "Missing required option: '--role=<text>'",
		"topics set a -ttl 99999999999999y": "Invalid value for option '--messageTTL': '99999999999999y' is too large",
	} {
		if got, err := execute(
			t.Context(),
			strings.Fields(line)...); !IsUsage(err) || err.Error() != want ||
			got != "" {
			t.Errorf("%s: got %q and %v, want the error %q", line, got, err, want)
		}
	}
}

func TestUnits(t *testing.T) {
	for _, c := range []struct {
		parse func(string) (int64, error)
		good  map[string]int64
		bad   []string
	}{
		{
			ParseSize, map[string]int64{"4096": 4096, "-1": -1, "010K": 10240, "+5m": 5 << 20, "16G": 16 << 30, "2t": 2 << 40},
			[]string{"", "G", "1.5G", "10MB", "1P", "1 G", "1_000", "8388608T", "9223372036854775808"},
		},
		{
			ParseSeconds, map[string]int64{"45": 45, "45s": 45, "10M": 600, "2h": 7200, "3D": 259200, "2w": 1209600, "1y": 31536000},
			[]string{"", "h", "1.5h", "1h30m", "500ms"},
		},
	} {
		for text, want := range c.good {
			if got, err := c.parse(text); got != want || err != nil {
				t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
			}
		}
		for _, text := range c.bad {
			if got, err := c.parse(text); err == nil {
				t.Errorf("%q was read as %d", text, got)
			}
		}
	}
}

// The file count is in UTF-16, as PowerShell writes it.
func TestWordsFromAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"words": "# a comment\nset a\n-t \"two words\" -n @count", "count": "\xff\xfe6\x00\r\x00\n\x00", "loop": "@loop"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := execute(
		t.Context(), "topics", "@words", "-f",
	); got != "--count=6 --text=two words --force=true [a]" ||
		err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	if _, err := execute(t.Context(), "@loop"); !IsUsage(err) {
		t.Errorf("a file that names itself gave %v", err)
	}
}

func TestHelpShowsPulsarsSpellings(t *testing.T) {
	got, err := execute(t.Context(), "topics", "set", "--bogus", "-h")
	for _, want := range []string{"Set it\n", "tool topics set <topic> [flags]", "-ttl, --messageTTL <time>", "[default: true]", "<time> is seconds"} {
		if !strings.Contains(got, want) || err != nil {
			t.Errorf("the help lacks %q (%v):\n%s", want, err, got)
		}
	}
	if strings.Contains(got, "--secret") || strings.Contains(got, "--oldText") {
		t.Errorf("the help shows a hidden spelling:\n%s", got)
	}
}

// FuzzRewrite checks that any line either runs or is refused in one line,
// and that any text reaches a command unchanged.
func FuzzRewrite(f *testing.F) {
	for _, seed := range []string{"a -ttl 5", "-fgn3 a", "-- -h", "a -t=\n", "a -l , -p =", "- --", "a --plugin=--url", "-\xff", "completion", "-f="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "@") {
			t.Skip("it would read a file")
		}
		for _, start := range [][]string{{"topics"}, {"topics", "set"}} {
			if _, err := execute(
				t.Context(),
				append(start, strings.Split(text, " ")...)...); err != nil &&
				(!IsUsage(err) || strings.Contains(err.Error(), "\n")) {
				t.Errorf("got the error %q", err)
			}
		}
		want := fmt.Sprintf("root--url=%s --text=%[1]s [%[1]s]", text)
		if got, err := execute(t.Context(), "--url="+text, "topics", "set", "--text="+text, "--", text); got != want ||
			err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
