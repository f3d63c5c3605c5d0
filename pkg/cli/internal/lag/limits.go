package lag

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// limit is a policy that can hold messages back.
type limit struct {
	// about names it in a sentence.
	about string
	// spec is nil for a limit that only the broker's settings have.
	spec    *policy.Spec
	setting string
}

func subscriptionRate() *limit {
	spec := &policy.SubscriptionDispatchRate.Spec
	return &limit{"the subscription's dispatch rate", spec, "dispatchThrottlingRatePerSubscriptionInMsg"}
}

func topicRate() *limit {
	return &limit{"the topic's dispatch rate", &policy.DispatchRate.Spec, "dispatchThrottlingRatePerTopicInMsg"}
}

func brokerRate() *limit {
	return &limit{about: "the broker's dispatch rate", setting: "dispatchThrottlingRateInMsg"}
}

func publishRate() *limit {
	return &limit{"the publish rate", &policy.PublishRate.Spec, "maxPublishRatePerTopicInMessages"}
}

func unackedLimit(stats api.SubscriptionStats) *limit {
	if stats.BlockedOnUnackedMsgs {
		spec := &policy.MaxUnackedPerSubscription.Spec
		return &limit{"the subscription's limit on unacknowledged messages", spec, "maxUnackedMessagesPerSubscription"}
	}
	spec := &policy.MaxUnackedPerConsumer.Spec
	return &limit{"the limit on a consumer's unacknowledged messages", spec, "maxUnackedMessagesPerConsumer"}
}

// place is where a limit is set.
type place struct {
	// level is subscription, topic, namespace or broker. It is empty if the broker would not say.
	level string
	// command shows the limit.
	command string
}

// find looks from the subscription outwards, as the broker does. The subscription may be empty.
func (l *limit) find(ctx context.Context, client *rest.Client, topic names.Topic, subscription string) place {
	onBroker := place{"broker", "pulsar-admin brokers get-runtime-config | grep " + l.setting}
	if l.spec == nil {
		return onBroker
	}
	topic = topic.Base()
	onTopic := fmt.Sprintf("pulsar-admin topicPolicies get-%s %s", l.spec.Topic.Noun, word(topic.String()))
	onNamespace := fmt.Sprintf("pulsar-admin namespaces get-%s %s",
		l.spec.Namespace.Noun, word(topic.Namespace.String()))
	type candidate struct {
		place
		path string
	}
	var candidates []candidate
	if l.spec == &policy.SubscriptionDispatchRate.Spec {
		path := rest.TopicPath(topic) + "/" + url.PathEscape(subscription) + "/dispatchRate"
		candidates = append(candidates, candidate{place{"subscription", onTopic + " -s " + word(subscription)}, path})
	}
	topicPath := rest.TopicPath(topic) + "/" + l.spec.Topic.Path
	candidates = append(candidates,
		candidate{place{"topic", onTopic}, topicPath},
		candidate{place{"topic", onTopic + " --global"}, topicPath + "?isGlobal=true"},
		candidate{place{"namespace", onNamespace}, rest.NamespacePath(topic.Namespace) + "/" + l.spec.Namespace.Path},
	)
	for _, c := range candidates {
		value, err := rest.Get[output.Value](ctx, client, c.path)
		if isForbidden(err) {
			return place{command: onTopic}
		}
		// Any other refusal says that the level has no policy, or that the broker has no policies of topics.
		if err == nil && value.Kind != output.Null {
			return c.place
		}
	}
	return onBroker
}

func isForbidden(err error) bool {
	status := api.StatusOf(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func (p place) clause() string {
	if p.level == "" {
		return ""
	}
	return ", which is set on the " + p.level + ","
}
