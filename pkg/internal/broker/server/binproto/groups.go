package binproto

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// groups deals out a topic's partitions among the V5 consumers of a subscription, in the order of their names.
//
// Nothing is stored: after a restart the consumers join again. Nor does a handover need care here, because a stream
// consumer subscribes to a partition as Exclusive, and so waits until the previous owner has let go.
type groups struct {
	engine *engine.Engine
	// followers has a goroutine for each group, which ends with the group.
	followers sync.WaitGroup

	mu  sync.Mutex // It is taken before the catalog's locks and an outbox's.
	all map[groupKey]*group
}

type groupKey struct {
	topic        names.Topic
	subscription string
	kind         pb.CommandScalableTopicSubscribe_ConsumerType
}

type group struct {
	layout  layout
	members map[string]*member
	// stopFollowing ends the watch on the topic's partitions.
	stopFollowing func()
}

// member is one consumer's place in its group. groups.mu guards the last three fields.
type member struct {
	id    uint64
	name  string
	group groupKey

	// conn is nil, and grace runs, once the connection is lost.
	conn  *conn
	grace *time.Timer
	// told is what the consumer was last assigned.
	told share
}

// share is every step-th partition of a layout, from first on.
type share struct {
	layout      layout
	first, step int
}

// assignment stays in epoch 0, because a client ignores an epoch below one that it saw before a restart.
func (s share) assignment() *pb.ScalableConsumerAssignment {
	assignment := &pb.ScalableConsumerAssignment{LayoutEpoch: new(uint64)}
	for index := s.first; index < s.layout.size(); index += s.step {
		assignment.Segments = append(assignment.Segments, s.layout.segment(index))
	}
	return assignment
}

func newGroups(e *engine.Engine) *groups { return &groups{engine: e, all: map[groupKey]*group{}} }

// join answers the request. A member takes the place of any other of its name, as a consumer that reconnects must.
func (gs *groups) join(m *member, current layout, requestID uint64) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.all[m.group]
	if g == nil {
		g = &group{layout: current, members: map[string]*member{}}
		g.stopFollowing = gs.follow(g, current.topic)
		gs.all[m.group] = g
	}
	gs.readPartitions(g)
	if earlier := g.members[m.name]; earlier != nil {
		earlier.stopGrace()
	}
	g.members[m.name] = m
	m.told = g.shares()[m]
	m.conn.answerJoin(&pb.CommandScalableTopicSubscribeResponse{RequestId: &requestID, Assignment: m.told.assignment()})
	g.rebalance()
}

// follow deals out the partitions that a topic gains.
func (gs *groups) follow(g *group, topic names.Topic) (stop func()) {
	woken := make(chan struct{}, 1)
	unwatch := gs.engine.Catalog.Topics.Watch(topic.Namespace, func(changed []names.Topic) {
		if slices.ContainsFunc(changed, func(name names.Topic) bool { return name.Base() == topic }) {
			select {
			case woken <- struct{}{}:
			default:
			}
		}
	})
	gs.followers.Go(func() {
		for range woken {
			gs.mu.Lock()
			gs.readPartitions(g)
			g.rebalance()
			gs.mu.Unlock()
		}
	})
	return func() {
		unwatch()
		close(woken)
	}
}

// readPartitions keeps the layout of a topic that is missing: its consumers create it again, or learn why they cannot.
func (gs *groups) readPartitions(g *group) {
	if metadata, err := gs.engine.Catalog.Topics.Metadata(g.layout.topic, false); err == nil {
		g.layout.partitions = int(metadata.Partitions)
	}
}

func (g *group) shares() map[*member]share {
	shares := make(map[*member]share, len(g.members))
	for rank, name := range slices.Sorted(maps.Keys(g.members)) {
		// Members beyond the number of partitions get the same empty share, however many they are.
		size := g.layout.size()
		shares[g.members[name]] = share{g.layout, min(rank, size), min(len(g.members), size)}
	}
	return shares
}

// rebalance tells the connected members whose share has changed.
func (g *group) rebalance() {
	for m, due := range g.shares() {
		if m.conn == nil || m.told == due {
			continue
		}
		m.told = due
		m.conn.out.send(&pb.BaseCommand{
			Type: pb.BaseCommand_SCALABLE_TOPIC_ASSIGNMENT_UPDATE.Enum(),
			ScalableTopicAssignmentUpdate: &pb.CommandScalableTopicAssignmentUpdate{
				ConsumerId: &m.id,
				Assignment: due.assignment(),
			},
		})
	}
}

// groupOf returns nil for a member that has left, or whose place another has taken.
func (gs *groups) groupOf(m *member) *group {
	if g := gs.all[m.group]; g != nil && g.members[m.name] == m {
		return g
	}
	return nil
}

func (gs *groups) leave(m *member) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.groupOf(m)
	if g == nil {
		return
	}
	delete(g.members, m.name)
	g.rebalance()
	if len(g.members) == 0 {
		g.stopFollowing()
		delete(gs.all, m.group)
	}
}

// disconnect keeps a member's partitions for a while, so that a short break moves none.
func (gs *groups) disconnect(m *member) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	m.conn = nil
	if gs.groupOf(m) != nil {
		grace := time.Duration(gs.engine.Settings().GroupGraceSeconds) * time.Second
		m.grace = time.AfterFunc(grace, func() { gs.leave(m) })
	}
}

func (m *member) stopGrace() {
	if m.grace != nil {
		m.grace.Stop()
	}
}

// close follows the end of all connections.
func (gs *groups) close() {
	gs.mu.Lock()
	for _, g := range gs.all {
		g.stopFollowing()
		for _, m := range g.members {
			m.stopGrace()
		}
	}
	clear(gs.all)
	gs.mu.Unlock()
	gs.followers.Wait()
}
