package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/repair"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// exitDamaged tells damage from a failure to look for it.
const exitDamaged = exitCode(2)

type surveyFunc func(string, storage.Steward, storage.Options, storage.Progress) (storage.Report, error)

// survey runs Verify or Repair on a directory that is locked, releases the lock, and prints the findings.
func (d *daemon) survey(job dataJob, release func() error, run surveyFunc) (storage.Report, int, error) {
	settings, _, err := job.home.BrokerSettings("", nil)
	if err != nil {
		return storage.Report{}, 0, errors.Join(err, release())
	}
	bar := d.progress("reading", 1)
	options := storage.Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler)}
	report, err := run(job.dir, repair.Steward(settings), options, func(done, total int64) {
		bar.ChangeMax64(total)
		_ = bar.Set64(done) // It fails only if the terminal has gone.
	})
	if err := errors.Join(err, bar.Finish(), release()); err != nil {
		return report, 0, err
	}
	losses := 0
	for _, finding := range report.Findings {
		d.say("%s", finding)
		if finding.IsLoss {
			losses++
		}
	}
	return report, losses, nil
}

// withStopAdvice is for a failure to lock a directory.
func withStopAdvice(err error) error {
	if busy, ok := errors.AsType[*datadir.BusyError](err); ok && busy.PID != 0 {
		return fmt.Errorf("%w; stop the broker first", err)
	}
	return err
}

func (d *daemon) verify(ctx context.Context, job dataJob) error {
	if err := storage.CheckExists(job.dir); err != nil {
		return err
	}
	reading, err := datadir.AwaitRead(ctx, job.dir, holderPatience)
	if err != nil {
		return withStopAdvice(err)
	}
	report, losses, err := d.survey(job, reading.Release, storage.Verify)
	switch {
	case err != nil:
		return err
	case len(report.Findings) == 0:
		d.say("No damage: %d entries were checked.", report.Entries)
		return nil
	}
	d.say("Damaged: %s. Run pulsar-daemon repair, or restore a backup.", summary(report, losses))
	return exitDamaged
}

func (d *daemon) repair(ctx context.Context, job dataJob) error {
	if err := storage.CheckExists(job.dir); err != nil {
		return err
	}
	hold, err := datadir.AwaitHold(ctx, job.dir, holderPatience)
	if err != nil {
		return withStopAdvice(err)
	}
	report, losses, err := d.survey(job, hold.Release, storage.Repair)
	switch {
	case err != nil:
	case len(report.Findings) == 0:
		d.say("No damage: %d entries were checked, and nothing was changed.", report.Entries)
	default:
		d.say("Repaired: %s. The damaged bytes are in %s",
			summary(report, losses), d.shownKeptIn(job.home, report.KeptIn))
	}
	return err
}

func summary(report storage.Report, losses int) string {
	lost := cmp.Or(map[int]string{0: "nothing is lost", 1: "1 loss is listed above"}[losses],
		fmt.Sprint(losses, " losses are listed above"))
	return fmt.Sprintf("%s, and %d entries are whole", lost, report.Entries)
}
