package cli_test

// TestDocs runs the examples of every page in docs/ that has a block fenced as "console".
// To run one: -run TestDocs/pipes.md
//
//	```console
//	$ pulsar-admin tenants list     A command. Lines that start with "> " continue it, as in a here-document.
//	public                          All that it prints, on stdout and stderr together.
//	...                             Any lines, or none. Inside a line, ... is any text.
//	```
//
//   - A page's blocks run in order, in one shell (see shell_test.go),
//     from an empty directory that is also $PULSAR_HOME.
//   - A command must succeed, unless the next one is "echo $?".
//   - A block fenced as, say, ```yaml title="orders.yaml" is saved under that name when the page gets there.
//   - Blocks inside <!-- --> count too, so a page can hide its set-up.
//   - A broker is running, and conf/client.conf, $ADMIN_URL and $SERVICE_URL point at it.
//     A page that starts its own, with pulsar-daemon, says <!-- no broker -->.
//     That daemon gets free ports, and the three follow it after each command.
//   - In commands and in what they print, localhost:8080 and localhost:6650 stand for the broker's addresses.
//     What they print may say 127.0.0.1.
//
// docs_go_test.go checks the examples in Go.

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// example is a command and what it prints, or a file and what it holds.
type example struct {
	line                int
	command, file, text string
}

func examplesOf(page string) (examples []example) {
	title := regexp.MustCompile(`title="(.+)"`)
	var fence string
	for i, line := range strings.Split(page, "\n") {
		last := len(examples) - 1
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = line
			if title.MatchString(line) {
				examples = append(examples, example{line: i + 1, file: title.FindStringSubmatch(line)[1]})
			}
		case line == "```":
			fence = ""
		case fence == "```console" && strings.HasPrefix(line, "$ "):
			examples = append(examples, example{line: i + 1, command: line[2:]})
		case fence == "```console" && strings.HasPrefix(line+" ", "> ") && examples[last].text == "":
			examples[last].command += "\n" + line[min(2, len(line)):]
		case fence == "```console" || title.MatchString(fence):
			examples[last].text += line + "\n"
		}
	}
	return examples
}

func (e example) matches(printed string) bool {
	pattern := regexp.MustCompile(`(?m)^\\\.\\\.\\\.\n`).ReplaceAllString(regexp.QuoteMeta(e.text), `(?:.*\n)*`)
	if printed != "" && !strings.HasSuffix(printed, "\n") {
		printed += "\n"
	}
	return regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, `\.\.\.`, `.*`) + `\z`).MatchString(printed)
}

func TestDocs(t *testing.T) {
	for _, path := range must(filepath.Glob(filepath.Join(repository, "docs", "*.md"))) {
		if page := readText(path); strings.Contains(page, "```console\n") {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				runPage(t, page)
			})
		}
	}
}

// The README's commands have no prompts, so that they can be pasted.
// It shows no output, but consume ends only when it has its message.
func TestTheCommandsOfTheREADME(t *testing.T) {
	t.Parallel()
	page := strings.NewReplacer("```sh\n", "<!-- no broker -->\n```console\n", "go run ./cmd/", "").
		Replace(readText(filepath.Join(repository, "README.md")))
	page = regexp.MustCompile(`(?m)^go .*\n`).ReplaceAllString(page, "")
	page = regexp.MustCompile(`(?m)^pulsar-.*`).ReplaceAllString(page, "$$ $0\n...")
	if len(examplesOf(page)) == 0 {
		t.Fatal("the README has no commands")
	}
	runPage(t, page)
}

func readText(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

func runPage(t *testing.T, page string) {
	t.Helper()
	home := t.TempDir()
	t.Cleanup(func() {
		for _, data := range append(must(filepath.Glob(filepath.Join(home, "*", "data"))), filepath.Join(home, "data")) {
			stopDaemon(filepath.Dir(data))
		}
	})
	must(0, os.Mkdir(filepath.Join(home, "conf"), 0o700))
	data := filepath.Join(home, "data", "pulsarkit")
	if !strings.Contains(page, "<!-- no broker -->") {
		pulsartest.Start(t, pulsartest.WithDir(data))
	}
	sh := must(newShell(home, append(isolation(home), "PATH="+os.Getenv("PATH"), "HOME="+home, "TMPDIR="+home)))
	var broker datadir.Endpoint
	examples := examplesOf(page)
	for i, e := range examples {
		if e.file != "" {
			must(0, os.WriteFile(filepath.Join(home, e.file), []byte(e.text), 0o600))
			continue
		}
		if now, ok := datadir.ReadEndpoint(data); ok && now.AdminURL != broker.AdminURL {
			broker = now
			must(
				0,
				repoint(home, broker, func(key, value string) { must(sh.run(t.Context(), "export "+key+"="+value)) }),
			)
		}
		web := portOf(broker.AdminURL, ":8080")
		service := portOf(broker.ServiceURL, ":6650")
		printed, err := sh.run(
			t.Context(),
			strings.NewReplacer("localhost:8080", "localhost"+web, "localhost:6650", "localhost"+service).
				Replace(e.command),
		)
		printed = regexp.MustCompile(`(localhost|127\.0\.0\.1)`+web+`\b`).ReplaceAllString(printed, "localhost:8080")
		printed = regexp.MustCompile(`(localhost|127\.0\.0\.1)`+service+`\b`).
			ReplaceAllString(printed, "localhost:6650")
		e.text = strings.NewReplacer("127.0.0.1:8080", "localhost:8080", "127.0.0.1:6650", "localhost:6650").
			Replace(e.text)
		mayFail := i+1 < len(examples) && examples[i+1].command == "echo $?"
		if err != nil && !mayFail || !e.matches(printed) {
			t.Fatalf("line %d: %s\nended with %v, and printed:\n%s\nThe page has:\n%s",
				e.line, e.command, err, printed, e.text)
		}
	}
}

// repoint keeps what else a page has put in client.conf.
func repoint(home string, broker datadir.Endpoint, setenv func(key, value string)) error {
	path := filepath.Join(home, "conf", "client.conf")
	earlier, _ := os.ReadFile(path) // There may be none yet.
	if err := pointAt(home, broker.AdminURL, broker.ServiceURL, setenv); err != nil {
		return err
	}
	others := regexp.MustCompile(`(?m)^(web|broker)ServiceUrl=.*\n`).ReplaceAll(earlier, nil)
	return os.WriteFile(path, append(must(os.ReadFile(path)), others...), 0o600)
}

func portOf(url, otherwise string) string {
	return cmp.Or(regexp.MustCompile(`:\d+$`).FindString(url), otherwise)
}

func TestAnExampleMatchesOnlyWhatItShows(t *testing.T) {
	for _, c := range []struct {
		shown, printed string
		want           bool
	}{
		{"", "", true}, {"", "a\n", false}, {"a\n", "a", true}, {"a\n", "a\nb\n", false}, {"a.c\n", "abc\n", false},
		{"a\n...\nd\n", "a\nb\nc\nd\n", true}, {"a\n...\n", "a\n", true}, {"a...d\n", "abcd\n", true}, {"a...d\n", "a\nd\n", false},
	} {
		if got := (example{text: c.shown}).matches(c.printed); got != c.want {
			t.Errorf("%q against %q: %v, want %v", c.shown, c.printed, got, c.want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
