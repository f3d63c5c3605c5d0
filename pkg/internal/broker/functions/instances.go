package functions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// Target is one instance of a function, or all of them if Instance is nil.
type Target struct {
	Name     function.Name
	Instance *int
}

func notPermitted() error { return function.Refuse("Operation not permitted") }

// selected lists the instances that a target means.
func (d *deployment) selected(target Target) ([]int, error) {
	if target.Instance == nil {
		return d.everyInstance(), nil
	}
	id := *target.Instance
	if id < 0 || id >= len(d.instances) {
		return nil, function.Refuse("Function %s doesn't have instance with id %d", target.Name.Local, id)
	}
	return []int{id}, nil
}

// change gives a function's deployment to apply, when it is that one's turn.
func (w *Worker) change(ctx context.Context, name function.Name, apply func(*deployment) error) error {
	done, err := w.awaitTurn(ctx, name)
	if err != nil {
		return err
	}
	defer done()
	d, err := w.find(name)
	if err != nil {
		return err
	}
	return apply(d)
}

// withStopped stores which instances are stopped, and returns the deployment that says so.
func (w *Worker) withStopped(d deployment, isStopped func(id int) bool) (*deployment, error) {
	d.Stopped = slices.DeleteFunc(d.everyInstance(), func(id int) bool { return !isStopped(id) })
	return &d, w.store.put(d.Function)
}

// StartInstances runs those that were stopped, from now on.
func (w *Worker) StartInstances(ctx context.Context, target Target) error {
	return w.change(ctx, target.Name, func(d *deployment) error {
		ids, err := d.selected(target)
		if err != nil || !slices.ContainsFunc(ids, d.isStopped) {
			return notPermitted()
		}
		next, err := w.withStopped(*d, func(id int) bool { return d.isStopped(id) && !slices.Contains(ids, id) })
		if err != nil {
			return err
		}
		w.launch(next, ids)
		return nil
	})
}

// StopInstances returns when they have ended. They stay stopped when the broker restarts.
func (w *Worker) StopInstances(ctx context.Context, target Target) error {
	return w.change(ctx, target.Name, func(d *deployment) error {
		ids, err := d.selected(target)
		canStop := func(id int) bool { return !d.isStopped(id) || d.instances[id] != nil }
		if err != nil || !slices.ContainsFunc(ids, canStop) {
			return notPermitted()
		}
		next, err := w.withStopped(*d, func(id int) bool { return d.isStopped(id) || slices.Contains(ids, id) })
		if err != nil {
			return err
		}
		w.launch(next.halt(ids), nil)
		return nil
	})
}

// RestartInstances gives them new processes.
// As in Pulsar, one that is stopped runs too, and is still stored as stopped.
func (w *Worker) RestartInstances(ctx context.Context, target Target) error {
	return w.change(ctx, target.Name, func(d *deployment) error {
		ids, err := d.selected(target)
		if err != nil {
			return err
		}
		w.launch(d.halt(ids), ids)
		return nil
	})
}

// reports asks the instances all at once, and returns their answers in the order of their ids.
func (w *Worker) reports(ctx context.Context, target Target) (ids []int, reports []runner.Report, err error) {
	d, err := w.find(target.Name)
	if err != nil {
		return nil, nil, err
	}
	ids, err = d.selected(target)
	if err != nil {
		return nil, nil, err
	}
	reports = make([]runner.Report, len(ids))
	var asking sync.WaitGroup
	for at, id := range ids {
		if d.instances[id] != nil {
			asking.Go(func() { reports[at] = w.report(ctx, d, id) })
		} else if w.options.Ephemeral && !d.isStopped(id) {
			reports[at].Status.Error = notRun
		}
	}
	asking.Wait()
	return ids, reports, nil
}

func (w *Worker) report(ctx context.Context, d *deployment, id int) runner.Report {
	report := d.instances[id].Report(ctx)
	mayBeStarting := d.Config.Runtime == function.Java && report.Status.Running && report.Status.Received == 0
	if mayBeStarting && !w.hasSubscribed(d, id) {
		report.Status.Running = false
		report.Status.Error = d.instances[id].Failure()
	}
	return report
}

// Status says how the target's instances are doing.
func (w *Worker) Status(ctx context.Context, target Target) (function.Status, error) {
	ids, reports, err := w.reports(ctx, target)
	status := function.Status{NumInstances: len(ids)}
	for at, report := range reports {
		report.Status.WorkerID = w.Self().ID
		status.Instances = append(status.Instances, function.NumberedStatus{ID: ids[at], Status: report.Status})
		if report.Status.Running {
			status.NumRunning++
		}
	}
	return status, err
}

// Stats counts what the target's instances have done.
func (w *Worker) Stats(ctx context.Context, target Target) (function.Stats, error) {
	ids, reports, err := w.reports(ctx, target)
	var instances []function.NumberedMetrics
	for at, report := range reports {
		if report.Metrics.User == nil {
			report.Metrics.User = map[string]api.Double{}
		}
		instances = append(instances, function.NumberedMetrics{ID: ids[at], Metrics: report.Metrics})
	}
	return function.StatsOf(instances), err
}

// Assigned is an instance, under the name by which Pulsar's worker knows it.
type Assigned struct {
	Label string
	Target
}

// Assignments lists every instance of every function, in order.
func (w *Worker) Assignments() (all []Assigned) {
	deployments := w.all()
	slices.SortFunc(deployments, func(a, b *deployment) int {
		return strings.Compare(a.name().String(), b.name().String())
	})
	for _, d := range deployments {
		for _, id := range d.everyInstance() {
			target := Target{Name: d.name(), Instance: &id}
			all = append(all, Assigned{Label: fmt.Sprintf("%s:%d", d.name(), id), Target: target})
		}
	}
	return all
}

func (w *Worker) stateOf(name function.Name) (state, error) {
	if _, err := w.find(name); err != nil {
		return state{}, api.NotFound("'%s' is not found", name.Local)
	}
	return state{w.store, name}, nil
}

// State returns one value of a function's state.
func (w *Worker) State(name function.Name, key string) (function.State, error) {
	s, err := w.stateOf(name)
	if err != nil {
		return function.State{}, err
	}
	value, err := s.Get(key)
	if err != nil {
		return function.State{}, err
	}
	if value == nil {
		return function.State{}, api.NotFound("key '%s' doesn't exist.", key)
	}
	return value.State(key), nil
}

// PutState sets one.
func (w *Worker) PutState(name function.Name, key string, given function.State) error {
	if given.Key != key {
		return function.Refuse("Path key doesn't match key in json")
	}
	s, err := w.stateOf(name)
	if err != nil {
		return err
	}
	value, err := given.Value()
	if err != nil {
		return err
	}
	return s.Change(key, func(*function.Value) (*function.Value, error) { return &value, nil })
}
