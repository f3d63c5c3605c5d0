package binproto

import (
	"regexp"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// watcher tells a pattern consumer of new and deleted topics. It has a goroutine, which stopWatcher ends.
type watcher struct {
	conn      *conn
	id        uint64
	namespace names.Namespace
	pattern   *regexp.Regexp
	// known is the full names that the client has been told, in order.
	known []string
	woken chan struct{}

	mu      sync.Mutex // a leaf
	changed []names.Topic
}

// watchTopics starts a watcher. If it is refused, the client polls.
func (c *conn) watchTopics(request *pb.CommandWatchTopicList) {
	c.stopWatcher(request.GetWatcherId())
	ns, err := names.ParseNamespace(request.GetNamespace())
	pattern := c.topicPattern(request.GetTopicsPattern())
	if err == nil && pattern == nil {
		err = api.Invalid(
			"Unable to create topic list watcher: the pattern is too long, or the broker does not know its syntax",
		)
	}
	if err != nil {
		c.reply(request.GetRequestId(), err)
		return
	}
	w := &watcher{conn: c, id: request.GetWatcherId(), namespace: ns, pattern: pattern, woken: make(chan struct{}, 1)}
	unwatch := c.Engine.Catalog.Topics.Watch(ns, w.note)
	w.known, err = c.listTopics(ns.String(), pattern, names.Persistent)
	if err != nil {
		unwatch()
		c.reply(request.GetRequestId(), err)
		return
	}
	success := &pb.CommandWatchTopicListSuccess{
		RequestId:  request.RequestId,
		WatcherId:  request.WatcherId,
		TopicsHash: new(listHash(w.known)),
	}
	if success.GetTopicsHash() != request.GetTopicsHash() {
		success.Topic = w.known
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_WATCH_TOPIC_LIST_SUCCESS.Enum(), WatchTopicListSuccess: success})

	var running sync.WaitGroup
	running.Go(w.run)
	c.watchers[w.id] = func() {
		unwatch()
		close(w.woken)
		running.Wait()
	}
}

func (c *conn) stopWatcher(id uint64) {
	if stop := c.watchers[id]; stop != nil {
		stop()
		delete(c.watchers, id)
	}
}

func (w *watcher) note(changed []names.Topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = append(w.changed, changed...)
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// run keeps the names that it could not tell, after a failure or while the client has lost the right to the list,
// for the next change.
func (w *watcher) run() {
	untold := map[names.Topic]struct{}{}
	for range w.woken {
		w.mu.Lock()
		changed := w.changed
		w.changed = nil
		w.mu.Unlock()
		for _, name := range changed {
			if name.IsPersistent() && w.pattern.MatchString(w.namespace.String()+"/"+name.Base().Local) {
				untold[name] = struct{}{}
			}
		}
		if len(untold) > 0 && w.tell(untold) == nil {
			untold = map[names.Topic]struct{}{}
		}
	}
}

func (w *watcher) tell(changed map[names.Topic]struct{}) error {
	c := w.conn
	if err := c.authorize(auth.GetTopics, auth.InNamespace(w.namespace), "GetTopicsOfNamespace"); err != nil {
		return err
	}
	var added, deleted []string
	for name := range changed {
		exists, err := c.Engine.Catalog.Topics.Exists(name)
		if err != nil {
			return err
		}
		switch isKnown := contains(w.known, name.String()); {
		case exists && !isKnown:
			added = append(added, name.String())
		case isKnown && !exists:
			deleted = append(deleted, name.String())
		}
	}
	if len(added)+len(deleted) == 0 {
		return nil
	}
	slices.Sort(added)
	slices.Sort(deleted)
	w.known = slices.DeleteFunc(append(w.known, added...), func(name string) bool { return contains(deleted, name) })
	slices.Sort(w.known)
	c.out.send(
		&pb.BaseCommand{Type: pb.BaseCommand_WATCH_TOPIC_UPDATE.Enum(), WatchTopicUpdate: &pb.CommandWatchTopicUpdate{
			WatcherId:     &w.id,
			NewTopics:     added,
			DeletedTopics: deleted,
			TopicsHash:    new(listHash(w.known)),
		}},
	)
	return nil
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
