package admin

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
)

// TestRecordedRequests plays the steps that were recorded from Apache Pulsar's pulsar-admin,
// as far as they need no shell.
// compat/compare/run plays them all.
func TestRecordedRequests(t *testing.T) {
	const folder = "../../../compat/compare/scenarios/"
	files, err := filepath.Glob(folder + "requests-*.txt")
	if err != nil {
		t.Fatal(err)
	}
	// Those of functions need files and a time limit. testdata/requests has its own.
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "-functions.txt") })
	broker := &recorder{}
	server := httptest.NewServer(broker)
	defer server.Close()
	played := 0
	for _, file := range append(files, folder+"arguments.txt") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, s := range plainSteps(string(text)) {
				s.check(t, broker, server.URL)
				played++
			}
		})
	}
	if played < 700 {
		t.Errorf("only %d steps were played", played)
	}
}

// scenarioReader picks the steps of a scenario that are one call of pulsar-admin, after the answers that it gets.
type scenarioReader struct {
	steps []*step
	// current takes the results that follow. It is nil after a step that is not played.
	current *step
	answers [][2]string
	// needsShell says that the next call has an answer that only a shell can make.
	needsShell bool
	// files are those that the shell has written.
	files []string
}

func plainSteps(text string) []*step {
	var r scenarioReader
	for i, line := range strings.Split(text, "\n") {
		mark, rest, _ := strings.Cut(line, " ")
		switch {
		case mark == "$":
			r.readCommands(i+1, rest)
		case mark == ">": // The step goes on, and its results are those of all its lines.
			r.dropCurrent()
			r.readCommands(i+1, rest)
			r.dropCurrent()
		case mark == "~": // It differs on purpose.
			r.dropCurrent()
		case r.current != nil && (mark == "|" || mark == "?"):
			r.current.want = append(r.current.want, line)
		}
	}
	return r.steps
}

func (r *scenarioReader) dropCurrent() {
	if r.current != nil {
		r.steps = r.steps[:len(r.steps)-1]
		r.current = nil
	}
}

func (r *scenarioReader) readCommands(line int, text string) {
	r.current = nil
	for _, command := range regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^;])+`).FindAllString(text, -1) {
		unquoted := regexp.MustCompile(`'[^']*'`).ReplaceAllString(command, "")
		for _, redirection := range regexp.MustCompile(`>([\w.-]+)`).FindAllStringSubmatch(unquoted, -1) {
			r.files = append(r.files, redirection[1])
		}
		words, err := shlex.Split(command)
		isPlain := err == nil && !strings.ContainsAny(unquoted, "$|<>&\\#") && !r.namesAFile(command)
		switch name, _, _ := strings.Cut(strings.TrimSpace(command), " "); {
		case name == "answer" && isPlain:
			r.answers = append(r.answers, [2]string{words[1], words[2]})
		case name == "answer":
			r.needsShell = true
		case strings.Contains(command, "wire "):
			if isPlain && name == "wire" && !r.needsShell && strings.HasSuffix(text, command) {
				r.current = &step{line: line, answers: r.answers, args: words[2:]}
				r.steps = append(r.steps, r.current)
			}
			r.answers = nil
			r.needsShell = false
		}
	}
}

func (r *scenarioReader) namesAFile(command string) bool {
	return slices.ContainsFunc(r.files, func(file string) bool { return strings.Contains(command, file) })
}
