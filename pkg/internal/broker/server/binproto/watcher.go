package binproto

import (
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// watchTopics tells a pattern consumer of new and deleted topics. Each watcher has a goroutine, which stopWatcher ends.
// If it is refused, the client polls.
func (c *conn) watchTopics(request *pb.CommandWatchTopicList) {
	c.stopWatcher(request.GetWatcherId())
	ns, err := names.ParseNamespace(request.GetNamespace())
	pattern := c.topicPattern(request.GetTopicsPattern())
	if err == nil && pattern == nil {
		err = api.Invalid("Unable to create topic list watcher: the pattern is too long, or the broker does not know its syntax")
	}
	if err != nil {
		c.reply(request.GetRequestId(), err)
		return
	}
	changed := make(chan struct{}, 1)
	unwatch := c.Engine.Watch(ns, changed)
	known, err := c.listTopics(ns.String(), pattern, names.Persistent)
	if err != nil {
		unwatch()
		c.reply(request.GetRequestId(), err)
		return
	}
	success := &pb.CommandWatchTopicListSuccess{RequestId: request.RequestId, WatcherId: request.WatcherId, TopicsHash: new(listHash(known))}
	if success.GetTopicsHash() != request.GetTopicsHash() {
		success.Topic = known
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_WATCH_TOPIC_LIST_SUCCESS.Enum(), WatchTopicListSuccess: success})

	var watcher sync.WaitGroup
	watcher.Go(func() {
		for range changed {
			// After a failure, or while the client has lost the right to the list, the next change tries again.
			if current, err := c.listTopics(ns.String(), pattern, names.Persistent); err == nil {
				c.sendTopicUpdate(request.WatcherId, known, current)
				known = current
			}
		}
	})
	c.watchers[request.GetWatcherId()] = func() {
		unwatch()
		close(changed)
		watcher.Wait()
	}
}

func (c *conn) stopWatcher(id uint64) {
	if stop := c.watchers[id]; stop != nil {
		stop()
		delete(c.watchers, id)
	}
}

func (c *conn) sendTopicUpdate(watcherID *uint64, before, after []string) {
	if !slices.Equal(before, after) {
		c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_WATCH_TOPIC_UPDATE.Enum(), WatchTopicUpdate: &pb.CommandWatchTopicUpdate{
			WatcherId: watcherID, NewTopics: without(after, before), DeletedTopics: without(before, after), TopicsHash: new(listHash(after)),
		}})
	}
}

func without(list, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
