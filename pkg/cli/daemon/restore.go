package daemon

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

func (d *daemon) restore(ctx context.Context, job dataJob) (err error) {
	packed := d.Stdin
	size := int64(-1)
	if job.archive != "-" {
		file, err := os.Open(job.archive)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // It was only read.
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			size = info.Size()
		}
		packed = file
	}
	bar := d.progress("restoring", size)
	err = errors.Join(
		unpack(ctx, bufio.NewReader(io.TeeReader(packed, bar)), job.dir), bar.Finish(),
	)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("restore %s: the archive is cut short: %w", job.archive, err)
	} else if err != nil {
		return fmt.Errorf("restore %s: %w", job.archive, err)
	}
	d.say("Restored %s to %s", job.archive, d.shownPath(job.home, job.dir))
	return nil
}

func unpack(ctx context.Context, packed *bufio.Reader, dir string) (err error) {
	var archive io.Reader = packed
	if !startsWith(packed, tarMagic) {
		archive, err = gzip.NewReader(packed)
		if err != nil {
			// A short file is not a backup that was cut short.
			return fmt.Errorf("it is not a pulsarkit backup: %s", err.Error())
		}
	}
	hold, err := datadir.AwaitHold(ctx, dir, holderPatience)
	if err != nil {
		return err
	}
	return errors.Join(storage.Restore(dir, archive, time.Now()), hold.Release())
}
