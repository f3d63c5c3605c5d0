package daemon

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/wholefile"
)

// answerPatience is how long a running broker may take to copy its metadata, before the archive starts.
const answerPatience = time.Minute

// An archive starts with one of these. A tar archive starts with the name of its first member.
const gzipMagic, tarMagic = "\x1f\x8b", "FORMAT\x00"

// archiveSource is a broker's data as a tar archive.
type archiveSource struct {
	size  int64
	write func(io.Writer) error
	close func() error
}

func (d *daemon) backup(ctx context.Context, job dataJob) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if job.archive == "-" && terminal.Is(d.Stdout) {
		return errors.New("an archive is not written to a terminal: redirect stdout, or name a file")
	}
	if job.archive != "-" && isPartOf(job.dir, job.archive) {
		return fmt.Errorf("back up to %s: it is a file of the data directory", job.archive)
	}
	from, err := openSource(ctx, job.dir)
	if err != nil {
		return err
	}
	compress := func(w io.Writer) error {
		bar := d.progress("backing up", from.size)
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
		if err := errors.Join(from.write(io.MultiWriter(untilDone{ctx}, packed, bar)), bar.Finish()); err != nil {
			return err // Without its end, a reader of stdout sees that the archive is cut short.
		}
		return packed.Close()
	}
	if job.archive == "-" {
		return errors.Join(compress(d.Stdout), from.close())
	}
	if err := errors.Join(replaceFile(job.archive, compress), from.close()); err != nil {
		return fmt.Errorf("back up to %s: %w", job.archive, err)
	}
	d.say("Backed up %s to %s", d.shownPath(job.home, job.dir), job.archive)
	return nil
}

// isPartOf reports whether a file is in a data directory or its log, and is not an earlier archive.
func isPartOf(dir, path string) bool {
	file, err := os.Lstat(path)
	if err != nil || !file.Mode().IsRegular() {
		return false
	}
	parent, _ := filepath.Split(path) // Dir would clean it, which is wrong after a link.
	if !isSameFile(parent+".", dir) && !isSameFile(parent+".", filepath.Join(dir, "log")) {
		return false
	}
	content, err := os.Open(path)
	if err != nil {
		return true
	}
	defer func() { _ = content.Close() }() // It was only read.
	return !startsWith(bufio.NewReader(content), gzipMagic)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func startsWith(r *bufio.Reader, prefix string) bool {
	start, _ := r.Peek(len(prefix)) // The next read meets the same failure.
	return string(start) == prefix
}

// untilDone fails writes once its context has ended.
type untilDone struct{ context.Context }

func (u untilDone) Write(data []byte) (int, error) { return len(data), context.Cause(u) }

// replaceFile leaves an earlier backup as it is until the new one is whole and on disk.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; the archive - is stdout")
	}
	if err := wholefile.Replace(path, write); err != nil {
		return err
	}
	return seglog.Dir(filepath.Dir(path)).Sync()
}

// openSource reads the files if no broker has them open, and asks the broker otherwise.
func openSource(ctx context.Context, dir string) (archiveSource, error) {
	if err := storage.CheckExists(dir); err != nil {
		return archiveSource{}, err
	}
	for deadline := time.Now().Add(holderPatience); ; time.Sleep(datadir.PollInterval) {
		if reading, err := datadir.TryRead(dir); err != nil {
			return archiveSource{}, err
		} else if reading != nil {
			return stoppedSource(dir, reading)
		}
		if visit, err := datadir.TryVisit(dir); err != nil {
			return archiveSource{}, err
		} else if visit != nil {
			return runningSource(ctx, visit)
		}
		if time.Now().After(deadline) {
			pid, _, err := datadir.Holder(dir)
			return archiveSource{}, errors.Join(
				fmt.Errorf("process %d holds the data directory %s, and runs no broker yet", pid, dir),
				err,
			)
		}
	}
}

func stoppedSource(dir string, reading *datadir.Reading) (archiveSource, error) {
	snapshot, err := storage.SnapshotOf(dir, time.Now())
	if err != nil {
		return archiveSource{}, errors.Join(err, reading.Release())
	}
	// A failed release must keep the archive from being finished, because the files may have changed under it.
	release := sync.OnceValue(reading.Release)
	write := func(w io.Writer) error { return errors.Join(snapshot.Archive(w), release()) }
	return archiveSource{snapshot.Size(), write, release}, nil
}

func runningSource(ctx context.Context, visit *datadir.Visit) (archiveSource, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, visit.AdminURL+api.BackupPath, nil)
	if err != nil {
		return archiveSource{}, errors.Join(err, visit.End())
	}
	request.Header.Set("Authorization", "Bearer "+visit.Token)
	response, err := (&http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: answerPatience}).RoundTrip(
		request,
	)
	if err != nil {
		return archiveSource{}, errors.Join(fmt.Errorf("ask the broker in process %d for a backup: %w", visit.PID, err),
			visit.End())
	}
	end := func() error { return errors.Join(response.Body.Close(), visit.End()) }
	if response.StatusCode != http.StatusOK {
		reason, err := io.ReadAll(response.Body)
		return archiveSource{}, errors.Join(
			fmt.Errorf("the broker refused a backup: %s", strings.TrimSpace(string(reason))),
			err,
			end(),
		)
	}
	return archiveSource{response.ContentLength, func(w io.Writer) error {
		_, err := io.Copy(w, response.Body)
		return err
	}, end}, nil
}
