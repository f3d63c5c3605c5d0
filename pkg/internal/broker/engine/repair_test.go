package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/repair"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

const firstSegment = "0000000001.seg"

// offline runs a function while the engine is closed.
func (r *rig) offline(work func()) {
	r.Helper()
	r.check(r.Close())
	work()
	r.open()
}

func (r *rig) survey(
	run func(string, storage.Steward, storage.Options, storage.Progress) (storage.Report, error),
) (findings []string) {
	r.Helper()
	options := storage.Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler), FS: r.fs, SkipSync: true}
	report, err := run(r.dir, repair.Steward(r.settings), options, func(int64, int64) {})
	r.check(err)
	for _, finding := range report.Findings {
		findings = append(findings, strings.TrimPrefix(finding.String(), "persistent://public/default/"))
	}
	return findings
}

func (r *rig) wantSound() {
	r.Helper()
	r.offline(func() { r.wantList("findings", r.survey(storage.Verify)) })
}

// repair wants the same findings from Verify and from Repair, and none afterwards.
func (r *rig) repair() []string {
	r.Helper()
	findings := r.survey(storage.Verify)
	r.wantList("what was repaired", r.survey(storage.Repair), findings...)
	r.wantList("findings after the repair", r.survey(storage.Verify))
	return findings
}

// spoil changes several bytes of each copy of a text in the metadata, which no checksum can undo.
func (r *rig) spoil(text string) {
	r.Helper()
	path := filepath.Join(r.dir, "meta.db")
	data := must(os.ReadFile(path))
	if !bytes.Contains(data, []byte(text)) {
		r.Fatalf("the metadata has no %q", text)
	}
	r.check(os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), bytes.ToUpper([]byte(text))), 0o600))
}

func (r *rig) backlogOf(name string) []string {
	c := r.subscribe(name, "s", api.Shared)
	defer c.Close()
	return c.take()
}

func (r *rig) twoTopics() {
	r.addSubscription("hit", "s")
	r.addSubscription("spared", "s")
	for _, message := range []string{"one", "two", "three"} {
		r.produce("hit", "hit "+message)
		r.produce("spared", "spared "+message)
	}
}

func (r *rig) wantSpared() {
	r.Helper()
	r.wantList("the other topic", r.backlogOf("spared"), "spared one", "spared two", "spared three")
}

func TestADamagedEntryIsReportedAndThenRepairedAsLost(t *testing.T) {
	// Before a checkpoint the entry is met by recovery, and the last one has only its seal to vouch for it.
	for _, stop := range []string{"clean", "kill"} {
		inBubble(t, func(r *rig) {
			r.twoTopics()
			r.produce("hit", "hit four")
			ledger := must(r.LastID(named("hit"))).Ledger
			if stop == "clean" {
				r.restart(0)
			}
			killed := r.kill()
			killed.fs.Flip(firstSegment, killed.fs.Find(firstSegment, "hit two"), 1)
			killed.fs.Flip(firstSegment, killed.fs.Find(firstSegment, "hit four"), 1)
			r.moveTo(killed)
			r.wantSpared()
			r.wantList("up to the damage", r.backlogOf("hit"), "hit one")
			_, err := r.Peek(named("hit"), "s", 2)
			if want := fmt.Sprintf(
				"entry %d:1 of persistent://public/default/hit",
				ledger,
			); !errors.Is(err, storage.ErrCorrupt) ||
				!strings.Contains(err.Error(), want) {
				r.Fatalf("peeking gave %v", err)
			}

			r.offline(func() {
				r.wantList("findings", r.repair(), fmt.Sprintf("hit: entry %d:1 is lost", ledger),
					fmt.Sprintf("hit: entry %d:3 is lost", ledger))
			})
			kept := must(filepath.Glob(filepath.Join(r.dir, "damaged", "*", "*.seg-from-*")))
			if len(kept) != 2 ||
				!bytes.Contains(
					slices.Concat(must(os.ReadFile(kept[0])), must(os.ReadFile(kept[1]))), []byte("iit two"),
				) {
				r.Errorf("the damaged bytes are not in %q", kept)
			}
			r.wantSpared()
			equal(r, "the last id", must(r.LastID(named("hit"))).Entry, 2)
			r.produce("hit", "hit five")
			r.wantList("what is left", r.backlogOf("hit"), "hit one", "hit three", "hit five")
			equal(r, "the next id", must(r.LastID(named("hit"))).Entry, 4)
		})
	}
}

// Whatever bit of the log is flipped, a consumer gets a true prefix, and after a repair all but what the report names.
func TestAFlippedBitInTheLogCostsAtMostOneEntry(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.twoTopics()
		killed := r.kill()
		random := rand.New(rand.NewPCG(1, 1))
		r.restart(0)
		stopped := r.kill()
		for offset := 0; offset < killed.fs.Find(firstSegment, "spared three")+len("spared three"); offset += 1 + random.IntN(12) {
			flipped := r.copyOf([]disk{killed, stopped}[random.IntN(2)])
			flipped.fs.Flip(firstSegment, offset, 1<<random.IntN(8))
			r.moveTo(flipped)
			for _, name := range []string{"hit", "spared"} {
				if got, all := r.backlogOf(name), []string{
					name + " one",
					name + " two",
					name + " three",
				}; !slices.Equal(got, all[:len(got)]) {
					r.Fatalf("with a flip in byte %d, %s has %q", offset, name, got)
				}
			}
			var findings []string
			r.offline(func() { findings = r.repair() })
			left := len(r.backlogOf("hit")) + len(r.backlogOf("spared"))
			if len(findings) != 1 || left+strings.Count(findings[0], "is lost") != 6 {
				r.Fatalf("with a flip in byte %d, %d messages are left after %q", offset, left, findings)
			}
		}
	})
}

func TestADamagedCursorStopsOnlyItsTopicAndStartsAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.twoTopics()
		r.check(r.Skip(named("hit"), "s", 2))
		r.offline(func() { r.spoil(`"start":2`) })
		r.wantSpared()
		_, err := r.trySubscribe(
			"hit", "s", topic.ConsumerSpec{Durable: true},
		)
		if !errors.Is(err, storage.ErrCorrupt) {
			r.Fatalf("subscribing gave %v", err)
		}
		surveyed := 0
		r.check(r.Survey(engine.Selection{}, func(engine.Sample) { surveyed++ }))
		equal(r, "topics with statistics", surveyed, 1)
		r.offline(func() {
			r.wantList(
				"findings",
				r.repair(),
				`hit: the cursor of subscription "s" is lost; it starts again from the oldest stored message`,
			)
		})
		r.wantList("backlog", r.backlogOf("hit"), "hit one", "hit two", "hit three")
	})
}

func TestARepairBringsMessagesBackWhicheverRecordIsLost(t *testing.T) {
	for what, text := range map[string]string{
		"the topic's value": `"stream":1}`, "the topic's key": "\x00hit", "its stream": "persistent://public/default/hit", "its namespace": `"bundles"`,
	} {
		inBubble(t, func(r *rig) {
			r.twoTopics()
			r.offline(func() {
				r.spoil(text)
				if len(r.repair()) == 0 {
					r.Errorf("damage to %s was not found", what)
				}
			})
			r.wait(10 * time.Minute)
			r.wantList("without "+what, r.backlogOf("hit"), "hit one", "hit two", "hit three")
			r.wantSpared()
		})
	}
}

func TestWithoutMetadataTheLogAloneGivesTheMessagesBack(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.twoTopics()
		r.offline(func() {
			r.check(os.Remove(filepath.Join(r.dir, "meta.db")))
			if _, err := engine.Open(r.dir, r.options()); !errors.Is(err, storage.ErrCorrupt) {
				r.Fatalf("opening gave %v", err)
			}
			r.repair()
		})
		r.wait(5 * time.Hour)
		r.wantList("messages", r.backlogOf("public/lost-and-found/stream-1"), "hit one", "hit two", "hit three")
	}, "brokerDeleteInactiveTopicsEnabled=true")
}

func TestARepairNamesTheEntriesOfAMissingSegment(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		large := strings.Repeat("x", 25<<10) // Two fill a segment.
		r.produce("t", large, large, large, large, large, "last")
		ledger := must(r.LastID(named("t"))).Ledger
		r.offline(func() {
			r.check(r.fs.Remove("0000000002.seg"))
			r.wantList("findings", r.repair(), fmt.Sprintf("t: the 2 entries from %d:2 to %[1]d:3 are lost", ledger))
		})
		r.wantList("what is left", r.backlogOf("t"), large, large, large, "last")
	})
}

func TestALostEntryOfACompactedViewLeavesTheOthers(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "a=old", "a=first", "b=second", "c=third")
		r.check(r.Compact(named("t")))
		r.offline(func() {
			for range 2 { // The original comes first, and then the view's copy.
				r.fs.Flip(firstSegment, r.fs.Find(firstSegment, "second"), 1)
			}
			equal(r, "findings", len(r.repair()), 2)
		})
		r.wantList(
			"the view",
			must(r.trySubscribe("t", "r", topic.ConsumerSpec{ReadCompacted: true})).take(),
			"first",
			"third",
		)
	})
}

// A last segment that is gone after a kill looks like one that was never begun. Only the cursor knows better.
func TestACursorBeyondTheLogDoesNotSwallowNewMessages(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.wait(2 * time.Second) // The first round of maintenance makes a checkpoint.
		r.produce("t", "one", "two")
		r.check(r.Skip(named("t"), "s", 2))
		killed := r.kill()
		r.check(killed.fs.Remove(firstSegment))
		r.moveTo(killed)
		if _, err := r.trySubscribe("t", "s", topic.ConsumerSpec{Durable: true}); !errors.Is(err, storage.ErrCorrupt) {
			r.Fatalf("subscribing gave %v", err)
		}
		r.offline(func() { equal(r, "findings", len(r.repair()), 1) })
		r.produce("t", "three")
		r.wantList("backlog", r.backlogOf("t"), "three")
	})
}
