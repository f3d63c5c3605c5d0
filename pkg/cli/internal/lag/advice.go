package lag

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Advice is empty where nothing is wrong.
type Advice struct {
	// Explanation is one sentence.
	Explanation string `json:"explanation,omitzero"`
	// Command helps, or shows more. It changes nothing, so it is safe to paste.
	Command string `json:"command,omitzero"`
	// LimitSetOn is the level of the policy that holds messages back: subscription, topic, namespace or broker.
	LimitSetOn string `json:"limitSetOn,omitzero"`
	// OldestID names the message that keeps coming back.
	OldestID string `json:"oldestId,omitzero"`
}

// word quotes a name for a shell, since users paste the commands.
func word(name string) string { return shellescape.Quote(name) }

func (d diagnosis) advise(ctx context.Context, topic names.Topic, row Row) Advice {
	f := row.worst
	partition := word(f.partition.Name.String())
	subscription := word(f.subscription)
	readBacklog := fmt.Sprintf("pulsar-client read %s --subscription %s -n 10", word(topic.String()), subscription)
	showStats := "pulsar-admin topics stats " + partition
	switch row.Reason {
	case NoConsumer:
		return Advice{Explanation: "No consumer is connected.", Command: readBacklog}
	case NoPermits:
		return Advice{
			Explanation: "The queue of " + nameAll(
				activeConsumers(f.stats),
			) + " is full, and the program takes nothing from it.",
			Command: readBacklog,
		}
	case UnackedLimit:
		return d.adviseOnLimit(ctx, f, unackedLimit(f.stats), "stops delivery until more is acknowledged.")
	case RateLimit:
		return d.adviseOnLimit(ctx, f, f.rate, "holds delivery back.")
	case Redelivering:
		advice := Advice{
			Explanation: "The same messages keep coming back.",
			Command:     fmt.Sprintf("pulsar-admin topics peek-messages %s -s %s", partition, subscription),
			OldestID:    d.oldestID(ctx, f),
		}
		if advice.OldestID != "" {
			advice.Explanation = "The same messages keep coming back, and the oldest is " + advice.OldestID + "."
		}
		return advice
	case KeyBlocked:
		holders := slices.DeleteFunc(
			slices.Clone(f.stats.Consumers),
			func(c api.ConsumerStats) bool { return !holdsKeys(c) },
		)
		return Advice{
			Explanation: "Messages wait for " + nameAll(holders) + " to get through earlier ones with the same keys.",
			Command:     showStats,
		}
	case OpenTransaction:
		return Advice{
			Explanation: "A transaction is still open, and the messages after its first wait until it ends.",
			Command:     "pulsar-admin transactions slow-transactions --time 1s",
		}
	case Delayed:
		return Advice{
			Explanation: "Every message in the backlog is delayed, and none is due yet.",
			Command:     readBacklog,
		}
	case Flowing:
		if !f.isAcking {
			return Advice{
				Explanation: "The consumers take messages, but have not acknowledged any just now.",
				Command:     readBacklog,
			}
		}
	}
	return Advice{}
}

func (d diagnosis) adviseOnLimit(ctx context.Context, f finding, l *limit, effect string) Advice {
	where := l.find(ctx, d.client, f.partition.Name, f.subscription)
	subject := strings.ToUpper(l.about[:1]) + l.about[1:]
	return Advice{Explanation: subject + where.clause() + " " + effect, Command: where.command, LimitSetOn: where.level}
}

func (d diagnosis) oldestID(ctx context.Context, f finding) string {
	if f.stats.Lag != nil {
		return f.stats.Lag.OldestID
	}
	return f.partition.peek(ctx, d.client, f.subscription).Get("X-Pulsar-Message-ID")
}

// nameAll names a single consumer, and counts several.
func nameAll(consumers []api.ConsumerStats) string {
	switch len(consumers) {
	case 0:
		return "the active consumer"
	case 1:
		return "consumer " + consumers[0].ConsumerName
	}
	return fmt.Sprintf("each of %d consumers", len(consumers))
}
