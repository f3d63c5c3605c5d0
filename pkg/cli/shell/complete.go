package shell

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
)

// complete takes the text before the cursor. It returns the part that stays, and what may follow that.
func (s *session) complete(ctx context.Context, text string) (head string, candidates []string) {
	head = text[:strings.LastIndexAny(text, " \t")+1]
	partial := text[len(head):]
	earlier := parseLine(head, s.Env).words
	if len(earlier) == 0 {
		commands := []string{"admin ", "client ", "config ", "exit", "help", "quit"}
		return head, startingWith(partial, commands)
	}
	if !slices.Contains([]string{"admin", "client", "config"}, earlier[0]) {
		return head, nil
	}
	// The trees answer as they do to bash: a candidate on each line, and then a colon with a directive.
	var answer strings.Builder
	request := slices.Concat(earlier[:1], []string{cobra.ShellCompNoDescRequestCmd}, earlier[1:], []string{partial})
	if s.dispatch(ctx, request, cli.Process{Stdout: &answer, Stderr: io.Discard}) != nil {
		return head, nil
	}
	lines := strings.Split(strings.TrimSpace(answer.String()), "\n")
	number, _ := strconv.Atoi(strings.TrimPrefix(lines[len(lines)-1], ":"))
	directive := cobra.ShellCompDirective(number)
	if flag, value, ok := strings.Cut(partial, "="); ok && strings.HasPrefix(flag, "-") {
		head += flag + "="
		partial = value
	}
	candidates = startingWith(partial, lines[:len(lines)-1])
	if len(earlier) == 1 {
		// That command writes a script for another shell.
		candidates = slices.DeleteFunc(candidates, func(word string) bool { return word == "completion" })
	}
	if len(candidates) == 0 && directive == cobra.ShellCompDirectiveDefault {
		return head, files(partial)
	}
	if len(candidates) == 1 && directive&cobra.ShellCompDirectiveNoSpace == 0 {
		candidates[0] += " "
	}
	return head, candidates
}

func startingWith(prefix string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

func files(partial string) []string {
	dir, _ := filepath.Split(partial)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // A completion fails in silence.
	var paths []string
	for _, entry := range entries {
		path := dir + entry.Name()
		if entry.IsDir() {
			path += "/"
		}
		paths = append(paths, path)
	}
	return startingWith(partial, paths)
}
