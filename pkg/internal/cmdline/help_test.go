package cmdline

import (
	"strings"
	"testing"
)

func TestEveryWayToAskForHelp(t *testing.T) {
	for line, same := range map[string]string{
		"help":            "--help",
		"help topics":     "topics --help",
		"topics help":     "topics --help",
		"topics help set": "topics set --help",
		"help topics put": "topics set --help",
	} {
		want, _ := execute(t.Context(), strings.Fields(same)...)
		got, err := execute(t.Context(), strings.Fields(line)...)
		if got != want || err != nil || !strings.Contains(got, "Usage:") {
			t.Errorf("%s: got %q and %v, want %q", line, got, err, want)
		}
	}
	if got, err := execute(t.Context(), "help", "topix"); got != "" || !IsUsage(err) {
		t.Errorf("a command that does not exist: got %q and %v", got, err)
	}
	if got, _ := execute(t.Context(), "topics", "set", "help"); got != "[help]" {
		t.Errorf("a topic called help: got %q", got)
	}
}

func TestABareGroupShowsItsHelpAndFails(t *testing.T) {
	for _, words := range [][]string{{}, {"topics"}} {
		want, _ := execute(t.Context(), append(words, "--help")...)
		if got, err := execute(t.Context(), words...); got != want || !IsUsage(err) {
			t.Errorf("%v: got %q and %v", words, got, err)
		}
	}
}

func TestHelpWrapsAndLosesNoWord(t *testing.T) {
	sentence := strings.Repeat("some more words ", 12)
	example := "tool " + strings.Repeat("--flag value ", 8)
	command := &Command{Name: "tool", Long: sentence + "and\n" + sentence, Example: example, Flags: []Flag{
		String("-s", sentence), String("--a-name-that-is-much-longer-than-the-column", sentence),
	}}
	var piped helpPage
	piped.describe([]*Command{command})
	wrapped := helpPage{width: 60}
	wrapped.describe([]*Command{command})
	before, hasExampleLast := strings.CutSuffix(wrapped.String(), example+"\n")
	if !hasExampleLast {
		t.Errorf("the example is not last, and whole:\n%s", &wrapped)
	}
	for line := range strings.Lines(before) {
		if len(line) > 60 {
			t.Errorf("this line is too long: %q", line)
		}
	}
	wordsOf := func(page *helpPage) string { return strings.Join(strings.Fields(page.String()), " ") }
	if wordsOf(&wrapped) != wordsOf(&piped) {
		t.Errorf("the words differ:\n%s\n%s", &wrapped, &piped)
	}
}
