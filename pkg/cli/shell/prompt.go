package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/peterh/liner"
	"golang.org/x/term"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// converse runs commands as they come, until the input ends.
func (s *session) converse(ctx context.Context) error {
	if isTerminal(s.Stdin, syscall.Stdin) && isTerminal(s.Stdout, syscall.Stdout) {
		return s.prompt(ctx)
	}
	input := bufio.NewReader(conffile.Decoding(s.Stdin))
	process := s.Process
	process.Stdin = nil // The lines that follow are commands, and not a command's input.
	for ctx.Err() == nil {
		text, err := input.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("read a command: %w", err)
		}
		result := s.execute(ctx, parseLine(text, s.Env), process)
		if s.endsSession(result) {
			return result
		}
		if err != nil {
			return nil
		}
	}
	return context.Cause(ctx)
}

// isTerminal reports whether a stream is the process's standard one, which the line editor uses, and a terminal.
func isTerminal[Descriptor ~int | ~uintptr](stream any, standard Descriptor) bool {
	file, isFile := stream.(*os.File)
	return isFile && file.Fd() == uintptr(standard) && term.IsTerminal(int(standard))
}

func (s *session) prompt(ctx context.Context) (err error) {
	usual, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor := liner.NewLiner()
	defer func() { err = errors.Join(err, editor.Close()) }()
	editing, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(func(text string, cursor int) (string, []string, string) {
		runes := []rune(text)
		head, candidates := s.complete(ctx, string(runes[:cursor]))
		return head, candidates, string(runes[cursor:])
	})
	for _, text := range s.readHistory() {
		editor.AppendHistory(text)
	}
	for ctx.Err() == nil {
		if err := editing.ApplyMode(); err != nil {
			return err
		}
		text, err := editor.Prompt(s.target.prompt())
		if errors.Is(err, io.EOF) {
			s.say("")
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a command: %w", err)
		}
		if strings.TrimSpace(text) != "" && !strings.HasPrefix(text, " ") {
			editor.AppendHistory(text)
			s.report(s.remember(text))
		}
		if err := usual.ApplyMode(); err != nil {
			return err
		}
		result := s.executeTyped(ctx, text)
		isCtrlC := errors.Is(result, signaled(syscall.SIGINT))
		if !isCtrlC && s.endsSession(result) {
			return result
		}
	}
	return context.Cause(ctx)
}

// executeTyped gives a command a terminal file of its own, where the system has one. Closing it ends a read that an
// interrupted command has left behind, which would else take the next line from the prompt.
func (s *session) executeTyped(ctx context.Context, text string) error {
	process := s.Process
	if tty, err := os.Open("/dev/tty"); err == nil {
		defer func() { _ = tty.Close() }() // It was only read.
		process.Stdin = tty
	}
	return s.execute(ctx, parseLine(text, s.Env), process)
}
