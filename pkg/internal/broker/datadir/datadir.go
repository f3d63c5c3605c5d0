// Package datadir lets many processes share one data directory.
//
// One of them, the holder, has the directory's lock and runs its broker. It announces its loopback ports and a random
// token in a private endpoint file. The others are its guests,
// and each keeps a shared lock on the guest file while it uses the broker.
//
// A holder that leaves withdraws the endpoint file, and waits for that lock. A guest that sees the file go finishes
// what it is doing and lets go; then it takes the directory's lock, or joins whoever did.
// So no request is cut off by a holder that leaves in order,
// and a connection that does break means that the outcome of a write is unknown.
package datadir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

const (
	lockFile     = "lock"
	guestFile    = "guests"
	endpointFile = "endpoint.json"

	// BookmarksDir is where pulsar-client notes its places inside batches.
	BookmarksDir = "bookmarks"

	// PollInterval is how often a process that waits for another looks again.
	PollInterval = 2 * time.Millisecond
	// guestGrace is how long a holder that leaves waits for a guest, which may be stopped or stuck.
	guestGrace = 5 * time.Second
)

// Endpoint is how to reach a directory's broker.
type Endpoint struct {
	PID        int    `json:"pid"`
	ServiceURL string `json:"serviceUrl"`
	AdminURL   string `json:"adminUrl"`
	// ServiceURLTLS and AdminURLTLS are those with TLS, if there are any.
	ServiceURLTLS string `json:"serviceUrlTls,omitzero"`
	AdminURLTLS   string `json:"adminUrlTls,omitzero"`
	// These say that the plain address lets in only guests.
	ServiceTLSOnly bool `json:"serviceTlsOnly,omitzero"`
	AdminTLSOnly   bool `json:"adminTlsOnly,omitzero"`
	// CertificateFile is the absolute path of the certificate that the addresses with TLS show.
	CertificateFile string `json:"certificateFile,omitzero"`
	// Private says that the broker is a command's own, and lets in only guests.
	Private bool `json:"private,omitzero"`
	// Token acts as a super user.
	Token string `json:"token"`
}

// ReadEndpoint returns false if no holder has announced itself. One that was killed leaves its file behind.
func ReadEndpoint(dir string) (Endpoint, bool) {
	var endpoint Endpoint
	data, err := robustio.ReadFile(filepath.Join(dir, endpointFile))
	if err == nil {
		err = json.Unmarshal(data, &endpoint)
	}
	return endpoint, err == nil
}

// Holder reports whether a process holds the directory, and which.
func Holder(dir string) (pid int, isHeld bool, err error) {
	return pidlock.Holder(filepath.Join(dir, lockFile))
}

// IsHeldBy reports whether that process holds the directory, and not one with the same pid in another container.
func IsHeldBy(dir string, pid int) bool {
	holder, isHeld, err := Holder(dir)
	if err != nil || !isHeld || holder != pid {
		return false
	}
	return !errors.Is(pidlock.Prove(filepath.Join(dir, lockFile), pid), pidlock.ErrNotHolder)
}

// Hold is the lock of a directory.
type Hold struct {
	Dir  string
	lock *pidlock.Lock
}

// TryHold creates the directory if it is missing, and returns nil if another process holds it.
func TryHold(dir string) (*Hold, error) {
	if err := userpath.Check(dir); err != nil {
		return nil, fmt.Errorf("the data directory: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if err := storage.CheckFormat(dir); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	lock, err := pidlock.TryLock(filepath.Join(dir, lockFile))
	if lock == nil {
		return nil, err
	}
	h := &Hold{dir, lock}
	if err := h.withdraw(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return h, nil
}

// BusyError is a directory that another process did not leave in time.
type BusyError struct {
	Dir string
	// PID is the holder's. It is 0 if the directory is only being read.
	PID int
}

func (e *BusyError) Error() string {
	if e.PID == 0 {
		return fmt.Sprintf("the data directory %s is being read, as by a backup or a verify", e.Dir)
	}
	return fmt.Sprintf("the data directory %s is locked by process %d", e.Dir, e.PID)
}

// AwaitHold waits for the holder or the readers to leave, and returns a *BusyError if they do not.
func AwaitHold(ctx context.Context, dir string, patience time.Duration) (*Hold, error) {
	return await(ctx, dir, patience, TryHold)
}

func await[T any](ctx context.Context, dir string, patience time.Duration, try func(string) (*T, error)) (*T, error) {
	deadline := time.Now().Add(patience)
	for {
		// The holder is looked up first, so that one which leaves just now is not mistaken for a reader.
		pid, _, err := Holder(dir)
		lock, failure := try(dir)
		if lock != nil || failure != nil {
			return lock, failure
		}
		if time.Now().After(deadline) {
			return nil, cmp.Or(err, error(&BusyError{Dir: dir, PID: pid}))
		}
		if err := delay.For(ctx, PollInterval); err != nil {
			return nil, err
		}
	}
}

// Announce lets guests in.
func (h *Hold) Announce(endpoint Endpoint) error {
	data, err := json.Marshal(endpoint)
	path := filepath.Join(h.Dir, endpointFile)
	if err == nil {
		// A guest that sees the directory read-only could not create this file.
		err = os.WriteFile(filepath.Join(h.Dir, guestFile), nil, 0o600)
	}
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err == nil {
		err = robustio.Rename(path+".new", path)
	}
	if err != nil {
		return fmt.Errorf("announce the broker: %w", err)
	}
	return nil
}

// withdraw tries for a while on Windows, which deletes no file while a guest reads it.
func (h *Hold) withdraw() error {
	if err := robustio.RemoveAll(filepath.Join(h.Dir, endpointFile)); err != nil {
		return fmt.Errorf("withdraw the broker's endpoint: %w", err)
	}
	return nil
}

// DismissGuests turns new guests away, and waits for the others to finish what they are doing.
func (h *Hold) DismissGuests() error {
	if err := h.withdraw(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), guestGrace)
	defer cancel()
	guests := flock.New(filepath.Join(h.Dir, guestFile), flock.SetFlag(os.O_RDWR))
	_, err := guests.TryLockContext(ctx, PollInterval)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("wait for the broker's guests: %w", err)
	}
	return guests.Unlock()
}

// Release unlocks the directory.
func (h *Hold) Release() error { return errors.Join(h.withdraw(), h.lock.Unlock()) }

// Visit is a guest's stay with one holder.
type Visit struct {
	Endpoint
	dir  string
	lock *flock.Flock
}

// TryVisit returns nil if no holder is taking guests.
func TryVisit(dir string) (*Visit, error) {
	endpoint, ok := ReadEndpoint(dir)
	if !ok {
		return nil, nil
	}
	v := &Visit{endpoint, dir, flock.New(filepath.Join(dir, guestFile), flock.SetPermissions(0o600))}
	if isLocked, err := v.lock.TryRLock(); err != nil {
		return nil, fmt.Errorf("join the broker of %s: %w", dir, err)
	} else if !isLocked {
		return nil, nil
	}
	if v.IsDismissed() {
		return nil, v.End()
	}
	return v, nil
}

// IsDismissed reports whether the holder is leaving, or has been replaced.
func (v *Visit) IsDismissed() bool {
	current, ok := ReadEndpoint(v.dir)
	return !ok || current != v.Endpoint
}

// IsOrphaned reports whether the holder has ended without waiting for this guest.
func (v *Visit) IsOrphaned() bool {
	pid, isHeld, err := Holder(v.dir)
	return err == nil && (!isHeld || pid != v.PID)
}

// End lets the holder leave.
func (v *Visit) End() error { return v.lock.Unlock() }
