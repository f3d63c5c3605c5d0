package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// shell has bash's syntax and built-ins, with pipefail, but is written in Go.
// It runs the three programs and those in utilities, and no others.
type shell struct {
	runner *interp.Runner

	mu      sync.Mutex
	printed []byte
}

func newShell(dir string, env []string) (s *shell, err error) {
	s = new(shell)
	s.runner, err = interp.New(
		interp.Dir(dir),
		interp.Env(expand.ListEnviron(env...)),
		interp.Params("-o", "pipefail"),
		interp.StdIO(nil, s, s),
		interp.ExecHandlers(func(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, args []string) error {
				if programs()[args[0]] != nil {
					return next(ctx, args)
				}
				return runUtility(interp.HandlerCtx(ctx), args[0], args[1:])
			}
		}),
	)
	return s, err
}

func (s *shell) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printed = append(s.printed, text...)
	return len(text), nil
}

// run returns what was printed since the last call.
func (s *shell) run(ctx context.Context, command string) (printed string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx) // What runs in the background goes on, until the caller's context ends.
	defer time.AfterFunc(time.Minute, cancel).Stop()
	for _, statement := range file.Stmts {
		err = s.runner.Run(ctx, statement)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	printed = string(s.printed)
	s.printed = nil
	return printed, err
}

// utility is a form of a standard command. It is given the groups of its pattern,
// and the lines of its files or else of stdin.
type utility struct {
	form        string
	takesNoText bool
	run         func(dir string, groups, lines []string) []string
}

func utilities() []utility {
	number := func(text string) int { return must(strconv.Atoi(text)) }
	return []utility{
		{form: `cat`, run: func(_ string, _, lines []string) []string { return lines }},
		{form: `sort`, run: func(_ string, _, lines []string) []string { return slices.Sorted(slices.Values(lines)) }},
		{
			form: `head\t-n\t(\d+)`,
			run:  func(_ string, n, lines []string) []string { return lines[:min(number(n[0]), len(lines))] },
		},
		{
			form: `tail\t-n\t(\d+)`,
			run:  func(_ string, n, lines []string) []string { return lines[max(len(lines)-number(n[0]), 0):] },
		},
		{form: `wc\t-l`, run: func(_ string, _, lines []string) []string { return []string{fmt.Sprintln(len(lines))} }},
		{form: `grep(?:\t-E)?\t([^-\t][^\t]*)`, run: func(_ string, pattern, lines []string) []string {
			wanted := regexp.MustCompile("(?m)" + pattern[0])
			return slices.DeleteFunc(lines, func(line string) bool { return !wanted.MatchString(line) })
		}},
		{form: `seq\t(\d+)$`, takesNoText: true, run: func(_ string, n, _ []string) (lines []string) {
			for i := range number(n[0]) {
				lines = append(lines, fmt.Sprintln(i+1))
			}
			return lines
		}},
		{
			form:        `curl\t-s\t--json\t([^\t]+)\t([^\t]+)$`,
			takesNoText: true,
			run: func(_ string, bodyAndURL, _ []string) []string {
				response, err := http.Post(bodyAndURL[1], "application/json", strings.NewReader(bodyAndURL[0]))
				if err != nil {
					return []string{err.Error() + "\n"}
				}
				defer response.Body.Close() //nolint:errcheck // It has been read.
				return []string{string(must(io.ReadAll(response.Body))) + "\n"}
			},
		},
		{form: `chmod\t700\t\.$`, takesNoText: true, run: func(dir string, _, _ []string) []string {
			must(0, os.Chmod(dir, 0o700))
			return nil
		}},
		{form: `mkdir\t-p\t([^\t]+)$`, takesNoText: true, run: func(dir string, path, _ []string) []string {
			must(0, os.MkdirAll(filepath.Join(dir, path[0]), 0o700))
			return nil
		}},
		{
			form:        `mktemp\t-d$`,
			takesNoText: true,
			run:         func(dir string, _, _ []string) []string { return []string{must(os.MkdirTemp(dir, "")) + "\n"} },
		},
	}
}

func runUtility(shell interp.HandlerContext, name string, args []string) error {
	words := strings.Join(append([]string{name}, args...), "\t")
	for _, u := range utilities() {
		groups := regexp.MustCompile(`^` + u.form + `((?:\t[^-\t][^\t]*)*)$`).FindStringSubmatch(words)
		if groups == nil {
			continue
		}
		var text []byte
		files := strings.Split(groups[len(groups)-1], "\t")[1:]
		for _, file := range files {
			if !filepath.IsAbs(file) {
				file = filepath.Join(shell.Dir, file)
			}
			text = append(text, must(os.ReadFile(file))...)
		}
		if len(files) == 0 && !u.takesNoText && shell.Stdin != nil {
			text = must(io.ReadAll(shell.Stdin))
		}
		_, err := io.WriteString(
			shell.Stdout,
			strings.Join(u.run(shell.Dir, groups[1:], slices.Collect(strings.Lines(string(text)))), ""),
		)
		return err
	}
	return errors.New("the tests' shell does not have " + strings.ReplaceAll(words, "\t", " "))
}
