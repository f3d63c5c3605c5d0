package messaging

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/wholefile"
)

// Bookmarks keeps, from one run to the next, which messages of a batch a durable subscription has acknowledged.
// By default a broker keeps that only for whole batches, and would give each run the same one from its start.
//
// A run takes the file away when it starts and writes a new one when it ends, so a kill can repeat messages and never
// skip one. A bookmark is dropped if its subscription has been moved back since, or if the entry with its id is
// another.
type Bookmarks struct {
	// Path names the file of a topic or a partition.
	Path func(names.Topic) string
}

type bookmark struct {
	Entry          api.MessageID `json:"entry"`
	Fingerprint    fingerprint   `json:"fingerprint"`
	Unacknowledged []int64       `json:"unacknowledged"`
	// MarkDelete is how far the subscription had got.
	MarkDelete api.MessageID `json:"markDelete"`
}

type fingerprint struct {
	PublishTime int64 `json:"publishTime"`
	SequenceID  int64 `json:"sequenceId"`
	Messages    int32 `json:"messages"`
}

func fingerprintOf(e *wire.Envelope) fingerprint {
	return fingerprint{e.PublishTime, e.SequenceID, e.BatchSize}
}

func (f *feed) bookmarkPath() string {
	if !f.receiver.isDurable() || f.receiver.options.Subscription.Bookmarks == nil || !f.source.Topic.IsPersistent() {
		return ""
	}
	return f.receiver.options.Subscription.Bookmarks.Path(f.source.Topic)
}

// loadBookmarks does without a file that it cannot read or remove, which only repeats messages.
func (f *feed) loadBookmarks(ctx context.Context) error {
	path := f.bookmarkPath()
	if path == "" {
		return nil
	}
	marks := readBookmarks(path)
	if len(marks) == 0 || os.Remove(path) != nil || f.hasSought {
		return nil
	}
	bounds, err := f.bounds(ctx)
	if err != nil {
		return err
	}
	f.acks.bookmarks = stillValid(marks, bounds.MarkDelete)
	return nil
}

func readBookmarks(path string) (marks []bookmark) {
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &marks) != nil {
		return nil
	}
	return marks
}

func stillValid(marks []bookmark, markDelete api.MessageID) map[api.MessageID]bookmark {
	valid := map[api.MessageID]bookmark{}
	for _, mark := range marks {
		if mark.MarkDelete.Compare(markDelete) <= 0 && mark.Entry.Compare(markDelete) > 0 {
			valid[mark.Entry] = mark
		}
	}
	return valid
}

// Noted is a copy of the bookmarks of one topic or partition.
type Noted struct{ marks map[api.MessageID]bookmark }

// Peek leaves them in place. It is told how far the subscription has got.
func (b *Bookmarks) Peek(topic names.Topic, markDelete api.MessageID) Noted {
	return Noted{stillValid(readBookmarks(b.Path(topic)), markDelete)}
}

// HasAcked reports whether a message is in the part of its batch that has been acknowledged.
func (n Noted) HasAcked(m *Message) bool {
	mark, ok := n.marks[m.ID.MessageID]
	isSame := ok && m.ID.Index >= 0 && mark.Fingerprint.PublishTime == m.PublishTime &&
		mark.Fingerprint.Messages == m.BatchSize
	return isSame && !hasBit(mark.Unacknowledged, m.ID.Index)
}

func (f *feed) takeBookmark(entry api.MessageID) *bookmark {
	mark, ok := f.acks.bookmarks[entry]
	if !ok {
		return nil
	}
	delete(f.acks.bookmarks, entry)
	return &mark
}

// saveBookmarks comes after the last acknowledgements have been sent.
func (f *feed) saveBookmarks(ctx context.Context) {
	path := f.bookmarkPath()
	if path == "" {
		return
	}
	var marks []bookmark
	for _, g := range f.place.batches {
		if g.left < g.size && !g.isKeptByBroker {
			marks = append(
				marks,
				bookmark{Entry: g.entry, Fingerprint: g.fingerprint, Unacknowledged: g.unacknowledged},
			)
		}
	}
	for _, mark := range f.acks.bookmarks {
		marks = append(marks, mark)
	}
	if len(marks) == 0 {
		return
	}
	markDelete := api.Earliest()
	if f.link.isLive() {
		if bounds, err := f.link.conn.Bounds(ctx, f.id); err == nil {
			markDelete = bounds.MarkDelete
		}
	}
	for i := range marks {
		marks[i].MarkDelete = markDelete
	}
	slices.SortFunc(marks, func(a, b bookmark) int { return a.Entry.Compare(b.Entry) })
	if err := writeBookmarks(path, marks); err != nil {
		f.receiver.client.config.Warn(
			fmt.Sprintf("The last message is inside a batch, all of which is delivered again "+
				"unless the broker has acknowledgmentAtBatchIndexLevelEnabled: %v", err),
		)
	}
}

func writeBookmarks(path string, marks []bookmark) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return wholefile.Replace(path, func(out io.Writer) error { return json.NewEncoder(out).Encode(marks) })
}
