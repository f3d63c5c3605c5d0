package functions

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// consumerPatience is how long the broker may take to notice that the instances' connections have closed.
	consumerPatience = time.Second
	consumerPoll     = 10 * time.Millisecond
)

// subscribe makes the subscriptions before any instance does. One that cannot be made is left to the instances,
// whose status then has the reason.
func (w *Worker) subscribe(d *deployment) {
	subscription := d.Config.Subscription()
	for _, topic := range w.inputsOf(d) {
		err := w.options.Broker.Authorize(d.identity(), auth.Subscribe, auth.OnTopic(topic, subscription))
		if err == nil {
			err = w.options.Broker.Subscribe(topic, subscription, d.Config.Position == function.Earliest)
		}
		if err == nil && d.readsAsText(topic) {
			// A topic that has had a message without a schema takes none from a consumer,
			// so the instance could not subscribe.
			err = w.options.Broker.ExpectText(topic)
		}
		if err != nil && api.StatusOf(err) != http.StatusConflict {
			w.options.Logger.Warn("a function could not subscribe", "function", d.name(), "topic", topic, "error", err)
		}
	}
}

// readsAsText reports whether the instances will subscribe to a topic that the config names with the schema STRING.
func (d *deployment) readsAsText(topic names.Topic) bool {
	code, err := d.code.get()
	return err == nil && slices.ContainsFunc(d.Config.InputNames(), func(input string) bool {
		named, _ := names.ParseTopic(input) // The config has been checked.
		return named == topic && code.ReadsAsText(d.Config.InputSpecs[input])
	})
}

// hasSubscribed is for a Java instance, which says that it runs before it has its consumers.
func (w *Worker) hasSubscribed(d *deployment, instance int) bool {
	for _, topic := range d.Config.InputTopics() {
		if topic.IsPersistent() && !w.options.Broker.IsAttached(topic, d.Config.Subscription(), instance) {
			return false
		}
	}
	return true
}

// unsubscribe leaves a subscription that some other client is using.
func (w *Worker) unsubscribe(ctx context.Context, d *deployment) {
	ctx, cancel := context.WithTimeout(ctx, consumerPatience)
	defer cancel()
	subscription := d.Config.Subscription()
	for _, topic := range w.inputsOf(d) {
		err := w.options.Broker.Authorize(d.identity(), auth.Unsubscribe, auth.OnTopic(topic, subscription))
		for isWaiting := err == nil; isWaiting; {
			err = w.options.Broker.Unsubscribe(topic, subscription)
			isWaiting = api.StatusOf(err) == http.StatusPreconditionFailed && delay.For(ctx, consumerPoll) == nil
		}
		if err != nil && api.StatusOf(err) != http.StatusNotFound {
			w.options.Logger.Warn("a deleted function's subscription stays",
				"function", d.name(), "topic", topic, "error", err)
		}
	}
}

// inputsOf lists the persistent topics that a function names, or that its patterns match now.
func (w *Worker) inputsOf(d *deployment) (topics []names.Topic) {
	for _, input := range d.Config.InputNames() {
		topic, err := names.ParseTopic(input)
		switch {
		case err != nil || !topic.IsPersistent():
		case d.Config.InputSpecs[input].IsPattern:
			topics = append(topics, w.matching(topic)...)
		default:
			topics = append(topics, topic)
		}
	}
	return topics
}

// matching reads a topic's name as a pattern.
// One that only a client's own regular expressions can read matches nothing.
func (w *Worker) matching(pattern names.Topic) (matches []names.Topic) {
	expression, err := regexp.Compile("^(?:" + pattern.Local + ")$")
	if err != nil {
		return nil
	}
	all, _ := w.options.Broker.Topics(pattern.Namespace) // A namespace that is missing has none.
	isListed := map[names.Topic]bool{}
	for _, topic := range all {
		base := topic.Base()
		if !isListed[base] && expression.MatchString(base.Local) && !strings.HasPrefix(base.Local, "__") {
			isListed[base] = true
			matches = append(matches, base)
		}
	}
	return matches
}
