package admin

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/migrate"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
)

// migrationReport prints a line for each step, and keeps a line of progress below them on a terminal.
type migrationReport struct {
	call *call
	out  output.Printer

	topics, messages int64
	isDifferent      bool

	mu sync.Mutex
	// terminal is nil if there is none.
	terminal io.Writer
}

func (r *migrationReport) foretell(m *migrate.Migration) error {
	for _, change := range m.Changes {
		if err := r.Changed(change, ""); err != nil {
			return err
		}
	}
	for _, p := range m.Pending() {
		line := fmt.Sprintf("> %s: %s to copy, %s", p.Topic, counted(p.Entries, "entry", "entries"),
			counted(len(p.Subscriptions), "subscription", "subscriptions"))
		err := r.out.LineFor(
			topicRecord("copy", p.Topic.String(), p.Subscriptions).With("entries", output.Number(p.Entries)),
			output.Printable(line),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *migrationReport) run(m *migrate.Migration) error {
	stop := r.showProgress(m)
	left, err := m.Run(r.call.ctx, r)
	stop()
	if err != nil {
		return err
	}
	for _, change := range left {
		r.isDifferent = true
		err := r.out.LineFor(
			change.Value().With("action", output.Text("differs")), "! the set-up still lacks: "+change.String(),
		)
		if err != nil {
			return err
		}
	}
	if r.isDifferent {
		// There is nowhere else to say it.
		_, _ = fmt.Fprintln(r.call.session.Stderr, "The target differs from the source.")
		return errDifferent
	} else if r.out.Format != "" {
		return nil
	}
	return r.out.Line(
		fmt.Sprintf("The target matches the source: %s in %s", counted(r.messages, "message", "messages"),
			counted(r.topics, "topic or partition", "topics or partitions")),
	)
}

func (r *migrationReport) showProgress(m *migrate.Migration) (stop func()) {
	file, isFile := r.call.session.Stderr.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	r.terminal = file
	var drawer sync.WaitGroup
	stopped := make(chan struct{})
	ticker := time.NewTicker(200 * time.Millisecond)
	drawer.Go(func() {
		for {
			p := m.Progress()
			unlock := r.clear()
			// A terminal that has gone must not end the copy.
			_, _ = fmt.Fprintf(file, "copied %d of %d entries, compared %d; %d of %d topics done", p.Copied,
				max(p.ToCopy, p.Copied), p.Compared, p.Finished, p.Topics)
			unlock()
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopped)
		drawer.Wait()
		r.clear()()
	}
}

// clear removes the line of progress, and keeps it away until the returned function is called.
func (r *migrationReport) clear() (unlock func()) {
	r.mu.Lock()
	if r.terminal != nil {
		_, _ = io.WriteString(r.terminal, "\r\x1b[K") // As above.
	}
	return r.mu.Unlock
}

func (r *migrationReport) Changed(change setup.Change, warning string) error {
	defer r.clear()()
	if warning != "" {
		r.call.warn("%s", warning)
	}
	return r.out.LineFor(change.Value(), change.String())
}

func (r *migrationReport) Finished(result migrate.Result) error {
	defer r.clear()()
	topic := output.Printable(result.Topic.String())
	if result.Trimmed > 0 {
		r.call.warn("%s: the target's retention has already dropped %s that no subscription waits for",
			topic, counted(result.Trimmed, "message", "messages"))
	}
	if result.IsSourceAhead {
		r.call.warn(
			"%s: the source has got more since the copy began, or has an open transaction: stop its producers, and run this again",
			topic,
		)
	}
	r.topics = r.topics + 1
	r.messages = r.messages + result.Matching
	r.isDifferent = r.isDifferent || len(result.Differences) > 0
	line := fmt.Sprintf("> %s: %s copied, %d on both sides, %s", topic, counted(result.Copied, "message", "messages"),
		result.Matching, counted(len(result.Subscriptions), "subscription", "subscriptions"))
	for _, difference := range result.Differences {
		line += "\n! " + topic + ": " + difference
	}
	return r.out.LineFor(
		topicRecord("copy", result.Topic.String(), result.Subscriptions).With("copied", output.Number(result.Copied)).
			With("matching", output.Number(result.Matching)).With("trimmed", output.Number(result.Trimmed)).
			With("isSourceAhead", output.Bool(result.IsSourceAhead)).
			With("differences", output.Texts(result.Differences)),
		line,
	)
}

func counted[N int | int64](count N, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

func topicRecord(action, topic string, subscriptions []string) output.Value {
	return output.Value{Kind: output.Object}.With("action", output.Text(action)).With("kind", output.Text("messages")).
		With("name", output.Text(topic)).With("subscriptions", output.Texts(subscriptions))
}
