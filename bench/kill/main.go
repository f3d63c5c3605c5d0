// Command kill sends numbered messages with pulsar-client-go while it kills the broker again and again,
// and checks that nothing confirmed is lost, reordered, moved to another id or, under deduplication, stored twice.
// Ledgers are trimmed and segments emptied all the while.
// Run it from the repository's root, on Linux: go run ./bench/kill
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

func main() {
	kills := flag.Int("kills", 200, "how often the broker is killed")
	seed := flag.Uint64("seed", 1, "chooses the moments")
	flag.Parse()
	rig.Main(func(dir string) error { return run(dir, *kills, rand.New(rand.NewPCG(*seed, 0))) })
}

func run(dir string, kills int, random *rand.Rand) error {
	broker, err := rig.NewBroker(dir, "managedLedgerMaxEntriesPerLedger=200",
		"managedLedgerMinLedgerRolloverTimeMinutes=0", "retentionCheckIntervalInSeconds=1",
		"brokerDeduplicationEnabled=true", "brokerDeleteInactiveTopicsEnabled=false")
	if err != nil {
		return err
	}
	if err := broker.Start(); err != nil {
		return err
	}
	t := &trial{broker: broker}
	if err := errors.Join(t.run(kills, random), broker.Kill()); err != nil {
		return err
	}
	return t.report(kills)
}

// trial is one run.
type trial struct {
	broker *rig.Broker
	flows  []*flow
	// created counts the admin changes that have succeeded, each of which made a subscription.
	created          int
	recoveriesKilled int
	acks             ackLog
}

func (t *trial) run(kills int, random *rand.Rand) error {
	t.flows = []*flow{
		{topic: "batched", isBatched: true, pause: 200 * time.Microsecond},
		{topic: timedTopic, acks: &t.acks, pause: 500 * time.Microsecond},
		{topic: "not-deduplicated", mayRepeat: true, pause: 2 * time.Millisecond},
		// Its messages are scattered over segments that are otherwise dead, so they are copied from one to the next.
		{topic: "kept", isReadLast: true, pause: 20 * time.Millisecond},
	}
	sending, stopSending := context.WithCancel(context.Background())
	defer stopSending()
	for _, f := range t.flows {
		if err := f.start(sending, t.broker); err != nil {
			return err
		}
	}
	for i := range kills {
		if err := t.live(random); err != nil {
			return fmt.Errorf("before kill %d: %w", i+1, err)
		}
	}
	stopSending()
	for _, f := range t.flows {
		if err := f.finish(); err != nil {
			return fmt.Errorf("%s: %w", f.topic, err)
		}
	}
	return nil
}

// live makes admin changes for a while, kills the broker, and starts the next.
// One in five is killed again as it recovers.
func (t *trial) live(random *rand.Rand) error {
	var changes sync.WaitGroup
	changes.Go(t.change)
	time.Sleep(time.Duration(random.Int64N(int64(2500 * time.Millisecond))))
	t.acks.isPaused.Store(true)
	defer t.acks.isPaused.Store(false)
	killedAt := time.Now()
	err := t.broker.Kill()
	changes.Wait()
	if err == nil && random.IntN(5) == 0 {
		if err = t.broker.Launch(); err == nil {
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
			t.recoveriesKilled++
			err = t.broker.Kill()
		}
	}
	if err := errors.Join(err, t.broker.Start()); err != nil {
		return err
	}
	return errors.Join(t.checkChanges(), t.acks.check(t.broker, killedAt))
}

const adminTopic = "persistent/public/default/changes"

// change goes on until the broker is gone. Each round replaces a subscription by the one with the next number.
func (t *trial) change() {
	for ; ; time.Sleep(20 * time.Millisecond) {
		_, err := t.broker.Call(http.MethodPut, fmt.Sprint(adminTopic, "/subscription/s", t.created+1), "")
		if err != nil && !errors.Is(err, rig.Status(http.StatusConflict)) {
			return
		}
		t.created++
		// The check does not count on it.
		_, _ = t.broker.Call(http.MethodDelete, fmt.Sprint(adminTopic, "/subscription/s", t.created-1), "")
	}
}

func (t *trial) checkChanges() error {
	if t.created == 0 {
		return nil
	}
	list, err := t.broker.Call(http.MethodGet, adminTopic+"/subscriptions", "")
	if err == nil && !strings.Contains(string(list), fmt.Sprintf(`"s%d"`, t.created)) {
		err = fmt.Errorf("the subscription s%d was created, and only these are there: %s", t.created, list)
	}
	return err
}

func (t *trial) report(kills int) error {
	verdict, err := t.broker.Verify()
	if err != nil {
		return err
	}
	segments, err := filepath.Glob(filepath.Join(t.broker.Home, "data", "pulsarkit", "log", "*.seg"))
	if err != nil {
		return err
	}
	made, err := strconv.Atoi(strings.TrimSuffix(filepath.Base(segments[len(segments)-1]), ".seg"))
	if err != nil {
		return err
	}
	fmt.Printf("%d kills, and %d more during recovery: nothing confirmed was lost, reordered or moved\n",
		kills, t.recoveriesKilled)
	for _, f := range t.flows {
		fmt.Printf("%-17s %8d messages, %5d stored twice, %6d delivered again\n",
			f.topic, len(f.receipts), f.repeats, f.redeliveries)
	}
	fmt.Printf("the oldest forgotten acknowledgement was %d ms old\n", t.acks.oldestForgotten.Milliseconds())
	fmt.Printf("%d admin changes; %d of %d segments reclaimed; verify: %s\n",
		t.created, made-len(segments), made, verdict)
	for line := range strings.Lines(t.broker.Log()) {
		if strings.Contains(line, "level=ERROR") {
			fmt.Fprint(os.Stderr, line)
			err = errors.New("the broker has logged errors")
		}
	}
	if made == len(segments) {
		err = errors.Join(err, errors.New("no segment was reclaimed, so the run has not tested that"))
	}
	return err
}
