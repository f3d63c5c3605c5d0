package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// ForLooking returns settings with which an embedded broker runs on a temporary copy of a directory that is read-only.
// An AdminClient refuses changes to such a copy. On the binary protocol, the caller must make none.
func (c *Config) ForLooking() *Config {
	looking := *c
	looking.mayCopy = true
	return &looking
}

// hasReadOnlyData reports whether the failure to hold the directory leaves its data there to be read.
func hasReadOnlyData(dir string, failure error) bool {
	isReadOnly := errors.Is(failure, syscall.EROFS) || errors.Is(failure, fs.ErrPermission)
	return isReadOnly && storage.CheckExists(dir) == nil
}

// holdCopy runs a broker on a copy of EmbeddedDir, which closing the lease deletes.
func (c *Config) holdCopy(ctx context.Context) (*Lease, error) {
	scratch, err := os.MkdirTemp("", "pulsarkit-copy-")
	if err != nil {
		return nil, fmt.Errorf("copy the read-only %s: %w", c.EmbeddedDir, err)
	}
	if err := copyData(ctx, c.EmbeddedDir, scratch); err != nil {
		return nil, errors.Join(fmt.Errorf("copy the read-only %s: %w", c.EmbeddedDir, err), os.RemoveAll(scratch))
	}
	hold, err := datadir.AwaitHold(ctx, scratch, 0)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	lease, err := c.hold(ctx, hold)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	stop := lease.close
	lease.close = func() error { return errors.Join(stop(), os.RemoveAll(scratch)) }
	lease.isCopy = true
	return lease, nil
}

func copyData(ctx context.Context, from, to string) error {
	reading, err := datadir.AwaitRead(ctx, from, answerPatience)
	if err != nil {
		return err
	}
	snapshot, err := storage.SnapshotOf(from, time.Now())
	if err != nil {
		return errors.Join(err, reading.Release())
	}
	reader, writer := io.Pipe()
	var archiver sync.WaitGroup
	archiver.Go(func() { writer.CloseWithError(snapshot.Archive(writer)) })
	err = errors.Join(storage.Restore(to, reader, time.Now()), reader.Close())
	archiver.Wait()
	return errors.Join(err, reading.Release())
}

// refuseChanges keeps a change from being confirmed, and then deleted with the copy.
func (c *Config) refuseChanges(request *http.Request) error {
	if request.Method == http.MethodGet {
		return nil
	}
	return fmt.Errorf("the data directory %s is read-only", c.EmbeddedDir)
}
