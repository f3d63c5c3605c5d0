package chaos

import (
	"context"
	"fmt"
	"net/http"
)

// mostPartitions bounds the growth of a topic within a round.
const mostPartitions = 6

// administer announces the calls and makes them.
func (t *track) administer(ctx context.Context, n *node, calls ...call) error {
	t.announce("on %s: %s", n.name, calls[0])
	return n.do(ctx, calls...)
}

// unload takes a topic, or the first of its partitions.
func (t *track) unload(ctx context.Context) error {
	target := pick(t, t.topics...)
	path := target.path
	if target.partitions > 0 {
		path += pick(t, "", "-partition-0")
	}
	return t.administer(ctx, target.node, call{http.MethodPut, path + "/unload", ""})
}

// changePolicy sets a policy that may hold messages up but not lose them, and removes it.
func (t *track) changePolicy(ctx context.Context) error {
	const dispatchRate = `{"dispatchThrottlingRateInMsg":20,"dispatchThrottlingRateInByte":-1,"ratePeriodInSecond":1}`
	type policy struct{ path, value string }
	chosen := pick(t,
		policy{"publishRate", `{"publishThrottlingRateInMsg":20,"publishThrottlingRateInByte":-1}`},
		policy{"dispatchRate", dispatchRate},
		policy{"subscriptionDispatchRate", dispatchRate},
		policy{"replicatorDispatchRate", dispatchRate},
		policy{"maxUnackedMessagesOnConsumer", "5"},
		policy{"maxUnackedMessagesOnSubscription", "5"},
		policy{"maxProducers", "1"},
		policy{"maxConsumers", "1"},
		policy{"deduplicationEnabled", "true"},
	)
	target := pick(t, t.topics...)
	if chosen.path == "deduplicationEnabled" {
		target = t.pickTopic(plainTopic) // The others have it, and must keep it.
	}
	path := target.path + "/" + chosen.path
	if err := t.administer(ctx, target.node, call{http.MethodPost, path, chosen.value}); err != nil {
		return err
	}
	t.hold(ctx)
	return target.node.do(ctx, call{http.MethodDelete, path, ""})
}

// exceedQuota sets a backlog quota that any backlog exceeds, so that producers are held or refused, and removes it.
func (t *track) exceedQuota(ctx context.Context) error {
	target := pick(t, t.topics...)
	action := pick(t, "producer_request_hold", "producer_exception")
	path := target.path + "/backlogQuota"
	err := t.administer(ctx, target.node,
		call{http.MethodPost, path, fmt.Sprintf(`{"limitSize":1,"limitTime":-1,"policy":%q}`, action)},
		call{http.MethodGet, "brokers/backlog-quota-check", ""},
	)
	if err != nil {
		return err
	}
	t.hold(ctx)
	return target.node.do(ctx, call{http.MethodDelete, path, ""})
}

func (t *track) addPartition(ctx context.Context) error {
	target := t.pickTopic(growingTopic)
	if target.partitions+target.added == mostPartitions {
		return nil
	}
	target.added++
	count := fmt.Sprint(target.partitions + target.added)
	return t.administer(ctx, target.node, call{http.MethodPost, target.path + "/partitions", count})
}

func (t *track) compact(ctx context.Context) error {
	target := t.pickTopic(compactedTopic)
	return t.administer(ctx, target.node, call{http.MethodPut, target.path + "/compaction", ""})
}
