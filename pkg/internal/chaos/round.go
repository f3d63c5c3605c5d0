package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// round is one history: the loads start, are disturbed, and must then finish their work.
type round struct {
	*run
	workload
	recorder *recorder
	loads    []*child
	logs     []*os.File
}

func (r *run) playRound(ctx context.Context, number int, length time.Duration) (Summary, error) {
	current := &round{run: r}
	for _, program := range r.Loads {
		plan := load.Plan{Seed: uint64(r.random.Uint32()), BatchIndexAcks: r.batchIndexAcks}
		current.add(program, plan, number, r.nodes)
	}
	var err error
	checker := history.NewChecker(current.producers, current.subscriptions)
	current.recorder, err = newRecorder(filepath.Join(r.Dir, "history.jsonl"), checker, r.fail)
	if err != nil {
		return Summary{}, err
	}
	err = current.play(ctx, length)
	for _, process := range current.loads {
		process.kill()
	}
	for _, log := range current.logs {
		err = errors.Join(err, log.Close())
	}
	if err := errors.Join(current.recorder.violations(), err, current.recorder.close()); err != nil {
		return Summary{}, err
	}
	return current.recorder.summary, current.deleteTopics(ctx)
}

func (r *round) play(ctx context.Context, length time.Duration) error {
	for _, n := range r.nodes {
		if err := os.Truncate(n.log.Name(), 0); err != nil {
			return err
		}
	}
	if err := r.onEachTopic(ctx, (*topic).creation); err != nil {
		return err
	}
	if err := r.startLoads(); err != nil {
		return err
	}
	if err := r.await(ctx, r.checkStarted); err != nil {
		return err
	}
	r.disturb(ctx, length)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.recorder.add(history.Event{Kind: history.Heal})
	if err := r.tellLoads(load.Finish); err != nil {
		return err
	}
	return r.await(ctx, r.recorder.outstanding)
}

func (r *round) startLoads() error {
	for i, program := range r.Loads {
		plan, err := json.Marshal(r.plans[i])
		if err != nil {
			return err
		}
		log, err := createLog(filepath.Join(r.Dir, program.Name+".log"))
		if err != nil {
			return err
		}
		r.logs = append(r.logs, log)
		process, err := startChild(childSpec{
			name:    "the load " + program.Name,
			args:    program.Command,
			log:     log,
			onLine:  r.recorder.addLine,
			onCrash: r.fail,
		})
		if err != nil {
			return err
		}
		r.loads = append(r.loads, process)
		if err := process.tell(string(plan)); err != nil {
			return fmt.Errorf("give the load %s its plan: %w", program.Name, err)
		}
	}
	return nil
}

func (r *round) checkStarted() error {
	for _, p := range r.producers {
		if r.recorder.progressOf(p.Name).confirmed == 0 {
			return fmt.Errorf("%s has published nothing, although nothing was disturbed", p.Name)
		}
	}
	return nil
}

func (r *round) tellLoads(command load.Command) error {
	for i, process := range r.loads {
		if err := process.tell(string(command)); err != nil {
			return fmt.Errorf("tell the load %s to %s: %w", r.Loads[i].Name, command, err)
		}
	}
	return nil
}

// disturb plays the tracks at the same time, until the length has passed and each has dealt all its disturbances.
func (r *round) disturb(ctx context.Context, length time.Duration) {
	end := time.Now().Add(length)
	var dealt, ended sync.WaitGroup
	over := make(chan struct{})
	for _, disturbances := range tracks() {
		t := &track{round: r, random: rand.New(rand.NewPCG(r.random.Uint64(), 0))}
		dealt.Add(1)
		ended.Go(func() { t.play(ctx, disturbances, dealt.Done, over) })
	}
	dealt.Wait()
	_ = delay.For(ctx, time.Until(end)) // The caller looks at the context.
	close(over)
	ended.Wait()
}

// deleteTopics gives the space back, which the brokers then reclaim during the next round.
func (r *round) deleteTopics(ctx context.Context) error {
	if err := r.onEachTopic(ctx, (*topic).isolation); err != nil {
		return err
	}
	return r.onEachTopic(ctx, (*topic).deletion)
}

func (r *round) onEachTopic(ctx context.Context, calls func(*topic) []call) error {
	for _, t := range r.topics {
		if err := t.node.do(ctx, calls(t)...); err != nil {
			return err
		}
	}
	return nil
}

// await returns nil as soon as check does. It gives up, with check's last error, when the clients have had no receipt
// and no delivery for as long as its patience lasts, so a slow machine is no reason to fail.
func (r *round) await(ctx context.Context, check func() error) error {
	began := time.Now()
	activeAt := began
	activity := r.recorder.activity()
	for {
		checkedAt := time.Now()
		err := check()
		if latest := r.recorder.activity(); latest != activity {
			activity = latest
			activeAt = checkedAt
		}
		isHopeless := time.Since(activeAt) > patience || time.Since(began) > longestWait
		// A check holds up the history, and with it the loads, so it gets a small share of the time.
		pause := 5*time.Millisecond + 5*time.Since(checkedAt)
		if err == nil || isHopeless || delay.For(ctx, pause) != nil {
			return err
		}
	}
}
