package daemon

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// dataCommands work on a data directory, which is the daemon's unless the last argument names another.
func (d *daemon) dataCommands() []*cmdline.Command {
	return []*cmdline.Command{
		{
			Name:    "verify",
			Short:   "Check a stopped broker's data; the exit code is 2 if it is damaged",
			Args:    []string{"directory..."},
			Long:    "Reads every stored message and record, changes nothing, and lists what repair would mend and what is lost.",
			Example: "pulsar-daemon verify\npulsar-daemon verify /srv/pulsar/data/pulsarkit",
			Run:     d.onData(0, d.verify),
		},
		{
			Name:    "repair",
			Short:   "Make damaged data usable again, and say what was lost",
			Args:    []string{"directory..."},
			Long:    "Keeps every message that can be read, under its id. The damaged bytes and the report are kept in the directory, under damaged/.",
			Example: "pulsar-daemon stop standalone\npulsar-daemon repair",
			Run:     d.onData(0, d.repair),
		},
		{
			Name:    "backup",
			Short:   "Archive the data of a running or stopped broker",
			Args:    []string{"archive", "directory..."},
			Long:    "Writes messages, cursors, schemas and metadata, as they were at one moment, to a .tar.gz file. The archive - is stdout.",
			Example: "pulsar-daemon backup monday.tar.gz",
			Run:     d.onData(1, d.backup),
		},
		{
			Name:    "restore",
			Short:   "Unpack a backup into a directory that has no data",
			Args:    []string{"archive", "directory..."},
			Long:    "The archive - is stdin. If it is damaged or cut short, nothing is restored.",
			Example: "PULSAR_HOME=/srv/copy pulsar-daemon restore monday.tar.gz",
			Run:     d.onData(1, d.restore),
		},
	}
}

// dataJob is what a data command was asked to work on.
type dataJob struct {
	home         home.Home
	archive, dir string
}

func (d *daemon) onData(archives int, run func(context.Context, dataJob) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		h, err := home.Find(d.env)
		if err := cmp.Or(err, d.readStable()); err != nil {
			return err
		}
		if len(args) > archives && args[0] == standalone { // The other verbs have taught users to write it.
			args = args[1:]
		}
		job := dataJob{home: h, dir: h.DataDir()}
		if archives > 0 {
			job.archive = args[0]
		}
		switch rest := args[archives:]; {
		case len(rest) > 1:
			return cmdline.Usagef("Unmatched argument: %s", cmdline.Quote(rest[1]))
		case len(rest) == 1:
			job.dir = rest[0]
		}
		if err := cmp.Or(userpath.Check(job.archive), userpath.Check(job.dir)); err != nil {
			return err
		}
		return run(ctx, job)
	}
}

// progress shows only on a terminal.
func (d *daemon) progress(doing string, bytes int64) *progressbar.ProgressBar {
	out := io.Discard
	if terminal.Is(d.Stderr) {
		out = d.Stderr
	}
	return progressbar.NewOptions64(bytes, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}
