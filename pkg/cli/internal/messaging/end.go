package messaging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const (
	// A silent feed asks the broker whether more is to come after firstEndCheck, and ever more rarely up to
	// lastEndCheck.
	firstEndCheck = 5 * time.Millisecond
	lastEndCheck  = 250 * time.Millisecond
	// delayScanSilence is the silence after which a shared subscription looks for delayed messages, and after which
	// that look pauses.
	delayScanSilence = 200 * time.Millisecond
	// followPatience is the silence after which a receiver that follows stops waiting for the end, which only orders
	// its messages.
	followPatience = time.Second
)

// ending is what a feed knows about reaching its end. The last entry may never come: it may be acknowledged already,
// belong to an aborted transaction, have expired, be delayed, or be with another consumer. So a silent feed asks.
type ending struct {
	isReached bool
	// expected is the backlog at the start, if there is a meter.
	expected int64

	// hasMoved is set by an entry before the end. silentSince and nextCheck start anew after one.
	hasMoved               bool
	silentSince, nextCheck time.Time
	// markDelete and backlog are from the last check, to tell whether other consumers are getting on.
	markDelete api.MessageID
	backlog    int64

	// delayed has the times of the entries that a scan has found to be not yet due, and scanned is how far that has
	// got.
	delayed map[api.MessageID]int64
	scanned api.MessageID
	// early has the entries that have come before their time, as they may on Apache Pulsar.
	early map[api.MessageID]bool
}

func (e *ending) noteDelivery(id api.MessageID, deliverAt int64) {
	if deliverAt == 0 {
		return
	}
	delete(e.delayed, id)
	if e.early != nil && deliverAt > time.Now().UnixMilli() {
		e.early[id] = true
	}
}

// findEnd keeps to the end that the topic had when it was first asked, by whichever receiver.
func (f *feed) findEnd(ctx context.Context) error {
	r := f.receiver
	bounds, err := f.bounds(ctx)
	if err != nil {
		return err
	}
	if f.place.End == nil {
		f.place.End = &bounds.Last
	}
	end := *f.place.End
	f.end = ending{hasMoved: true, scanned: api.Earliest()}
	if !r.isOrdered() {
		f.end.delayed = map[api.MessageID]int64{}
		f.end.early = map[api.MessageID]bool{}
	}
	// The compacted view may lie behind the cursor, in ledgers that are trimmed.
	isAcknowledged := !r.options.Compacted && bounds.MarkDelete.Compare(end) >= 0
	f.end.isReached = end.Entry < 0 || isAcknowledged || !f.floor.admitsPartOf(end)
	if r.options.Meter != nil && !f.end.isReached {
		f.end.expected, _ = f.link.conn.Backlog(ctx, f.id) // A meter can do without.
	}
	return nil
}

// isWithinEnd is asked about each entry before it is taken.
func (f *feed) isWithinEnd(id api.MessageID) bool {
	r := f.receiver
	order := id.Compare(*f.place.End)
	if order >= 0 && (r.isOrdered() || r.options.Ending == FollowAfterEnd) {
		f.end.isReached = true
	}
	if order <= 0 {
		f.end.hasMoved = true
	}
	return order <= 0
}

// lookForEnd is called while the receiver waits for this feed. It returns when it wants to be called again.
func (f *feed) lookForEnd(ctx context.Context) (next time.Time, err error) {
	e := &f.end
	c := f.receiver.client
	now := time.Now()
	if e.hasMoved {
		e.hasMoved = false
		e.silentSince = now
		e.nextCheck = now.Add(firstEndCheck)
	}
	if e.isReached || now.Before(e.nextCheck) {
		return e.nextCheck, nil
	}
	if f.link.isLive() {
		// A check that fails has met a broken connection, or is followed by another.
		isReached, _ := f.checkEnd(ctx)
		c.dispatch()
		// An entry may have come before the answer, and then be acknowledged by its expiry.
		e.isReached = isReached && (f.queue.len() == 0 || !f.receiver.isOrdered())
	}
	silence := time.Since(e.silentSince)
	e.nextCheck = time.Now().Add(min(max(silence, firstEndCheck), lastEndCheck))
	isFollowing := f.receiver.options.Ending == FollowAfterEnd
	switch {
	case ctx.Err() != nil:
		return next, context.Cause(ctx)
	case e.isReached:
	case isFollowing && !f.receiver.isReader() && silence > followPatience:
		e.isReached = true
	case !isFollowing && silence > c.config.OperationTimeout && f.queue.len() == 0:
		return next, f.stalled()
	}
	return e.nextCheck, nil
}

func (f *feed) stalled() error {
	c := f.receiver.client
	if c.outage != nil {
		return c.outage
	}
	cause := "a dispatch rate holds them back"
	if !f.receiver.isReader() {
		cause = "another consumer has them, or a dispatch rate or a limit on unacknowledged messages holds them back"
	}
	return fmt.Errorf("the end of %s at %s was not reached: no message has come for %v, though some are left; %s",
		f.source.Name, f.place.End, c.config.OperationTimeout, cause)
}

func (f *feed) checkEnd(ctx context.Context) (isReached bool, err error) {
	r := f.receiver
	e := &f.end
	conn := f.link.conn
	defer r.client.inbox.lift()()
	f.moveReaderCursor()
	bounds, err := conn.Bounds(ctx, f.id)
	if err != nil {
		return false, err
	}
	if r.options.Compacted && r.isReader() {
		return bounds.Last.Entry < 0 || bounds.Last.Compare(f.last) <= 0 || f.isPastCompacted(bounds.MarkDelete), nil
	}
	if bounds.MarkDelete.Compare(*f.place.End) >= 0 {
		return true, nil
	}
	if bounds.MarkDelete != e.markDelete {
		e.markDelete = bounds.MarkDelete
		e.silentSince = time.Now()
	}
	if r.isReader() {
		return false, nil
	}
	if !r.isOrdered() && time.Since(e.silentSince) >= delayScanSilence {
		_ = f.scanForDelays(ctx, bounds.MarkDelete, bounds.Last) // Without it the wait goes on, and may fail.
	}
	// What keeps the cursor back may be all that is left: entries that this consumer leaves, and those that are not
	// due.
	explained := f.acks.held + e.countDelayed()
	backlog, err := conn.Backlog(ctx, f.id)
	if err != nil {
		return false, err
	}
	if backlog < e.backlog {
		e.silentSince = time.Now()
	}
	e.backlog = backlog
	return explained > 0 && backlog <= explained, nil
}

// isPastCompacted trusts a cursor that is beyond the end only once the reader has had an entry. Before, it may stand
// where the topic's own ledgers begin, with all of the compacted view still to come.
func (f *feed) isPastCompacted(markDelete api.MessageID) bool {
	return f.last != api.Earliest() && markDelete.Compare(*f.place.End) >= 0 &&
		time.Since(f.end.silentSince) > followPatience
}

func (e *ending) countDelayed() (count int64) {
	now := time.Now().UnixMilli()
	for _, at := range e.delayed {
		if at > now {
			count++
		}
	}
	return count
}

// scanForDelays reads the backlog, since the protocol has no other way to tell which entries a shared subscription
// holds back. It gives way when the broker is slow, and goes on from there the next time.
func (f *feed) scanForDelays(ctx context.Context, markDelete, last api.MessageID) error {
	e := &f.end
	if markDelete.Compare(e.scanned) > 0 {
		e.scanned = markDelete
	}
	if e.scanned.Compare(last) >= 0 {
		return nil
	}
	reader, err := f.receiver.client.NewReceiver(ctx, ReceiverOptions{
		Topics:    []names.Topic{f.source.Topic},
		MustExist: true,
		Start:     After(e.scanned),
		Ending:    StopAtEnd,
		IsBulk:    true,
		IsQuiet:   true,
		isRaw:     true,
	})
	if err != nil {
		return err
	}
	defer reader.Close(ctx) //nolint:errcheck // A reader has no acknowledgements to lose.
	for now := time.Now().UnixMilli(); ; {
		m, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			e.scanned = last
			return nil
		case err != nil:
			return err
		case m == nil:
			if err := reader.Wait(ctx, time.Now().Add(delayScanSilence)); err != nil {
				return err
			}
		default:
			e.scanned = m.ID.MessageID
			if m.DeliverAt > now && !e.early[e.scanned] {
				e.delayed[e.scanned] = m.DeliverAt
			}
		}
	}
}
