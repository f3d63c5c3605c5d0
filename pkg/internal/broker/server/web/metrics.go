package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// exposition collects Prometheus's text format, in which the samples of one metric must stand together.
// The text repeats the labels on each line, so it is many times larger, and is only made as it is sent.
type exposition map[string][]point

type point struct {
	labels string
	value  any
}

// figures is values, each a whole number or an api.Double, by the name of their metric without its prefix.
type figures map[string]any

func (e exposition) add(labels string, values figures) {
	for name, value := range values {
		e[name] = append(e[name], point{labels, value})
	}
}

func (e exposition) write(w io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		_, err := fmt.Fprintf(w, "# TYPE pulsar_%s gauge\n", name) // As in Pulsar, totals start again when a topic loads.
		for i := 0; i < len(e[name]) && err == nil; i++ {
			_, err = fmt.Fprintf(w, "pulsar_%s{%s} %v\n", name, e[name][i].labels, e[name][i].value)
		}
	}
}

// label is what follows other labels.
func label(name, value string) string {
	if strings.ContainsAny(value, "\\\"\n") {
		value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	}
	return "," + name + `="` + strings.ToValidUTF8(value, "\uFFFD") + `"`
}

func oneIf(isTrue bool) int {
	if isTrue {
		return 1
	}
	return 0
}

func (s *Server) metrics(r *request) (any, error) {
	samples, err := s.Engine.Survey(engine.Selection{})
	b, e := s.Engine.Settings(), exposition{}
	if b.AuthenticateMetrics {
		samples = slices.DeleteFunc(samples, func(t engine.Sample) bool {
			return s.Guard.Check(r.client, auth.GetStats, auth.OnTopic(t.Name, "")) != nil
		})
	}
	cluster := label("cluster", b.ClusterName)[1:]
	var all usage
	for _, t := range samples {
		all.add(t)
		if b.TopicMetrics {
			labels := cluster + label("namespace", t.Name.Namespace.String()) + label("topic", t.Name.String())
			e.addTopic(labels, t, b.ProducerMetrics, b.ConsumerMetrics)
		}
	}
	for _, ns := range byNamespace(samples) {
		labels := cluster + label("namespace", ns.name.String())
		e.add(labels, figures{"topics_count": ns.topics})
		if !b.TopicMetrics {
			e.add(labels, ns.figures())
			e.add(labels, figures{"out_bytes_total": ns.bytesOut, "out_messages_total": ns.messagesOut, "subscription_delayed": ns.delayedMsgs})
		}
	}
	e.add(cluster+label("version", version.Full()), figures{"version_info": 1})
	e.add(cluster, figures{
		"broker_topics_count": all.topics, "broker_subscriptions_count": all.subscriptions, "broker_producers_count": all.producers,
		"broker_consumers_count": all.consumers, "broker_rate_in": all.rateIn, "broker_rate_out": all.rateOut,
		"broker_throughput_in": all.throughputIn, "broker_throughput_out": all.throughputOut, "broker_storage_size": all.storageBytes,
		"broker_storage_logical_size": all.storageBytes, "broker_msg_backlog": all.backlog,
	})
	e.add(cluster+label("system_topic", "false"), figures{"broker_in_bytes_total": all.bytesIn})
	e.add(cluster+label("system_subscription", "false"), figures{"broker_out_bytes_total": all.bytesOut})
	r.response.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	return streamed(e.write), errors.Join(err, s.addTransactionMetrics(e, cluster))
}

// figures is the metrics that a topic and a namespace both have.
func (u *usage) figures() figures {
	return figures{
		"subscriptions_count": u.subscriptions, "producers_count": u.producers, "consumers_count": u.consumers,
		"rate_in": u.rateIn, "rate_out": u.rateOut, "throughput_in": u.throughputIn, "throughput_out": u.throughputOut,
		"in_bytes_total": u.bytesIn, "in_messages_total": u.messagesIn, "msg_backlog": u.backlog,
		"storage_size": u.storageBytes, "storage_logical_size": u.storageBytes, "storage_backlog_size": u.backlogBytes,
	}
}

func (e exposition) addTopic(labels string, t engine.Sample, withProducers, withConsumers bool) {
	var own usage
	own.add(t)
	e.add(labels, own.figures())
	e.add(labels, figures{
		"average_msg_size": t.AverageMsgSize, "publish_rate_limit_times": t.PublishRateLimitedTimes,
		"storage_backlog_quota_limit": t.BacklogQuotaLimitSize, "storage_backlog_quota_limit_time": t.BacklogQuotaLimitTime,
		"storage_backlog_age_seconds": t.OldestBacklogMessageAgeSeconds, "delayed_message_index_size_bytes": t.DelayedIndexBytes,
	})
	for _, p := range t.Publishers {
		if withProducers {
			e.add(labels+label("producer_name", p.ProducerName)+label("producer_id", strconv.FormatInt(p.ProducerID, 10)), figures{
				"producer_msg_rate_in": p.MsgRateIn, "producer_msg_throughput_in": p.MsgThroughputIn, "producer_msg_average_Size": p.AverageMsgSize,
			})
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(t.Replication)) {
		r := t.Replication[cluster]
		e.add(labels+label("remote_cluster", cluster), figures{
			"replication_rate_in": r.MsgRateIn, "replication_rate_out": r.MsgRateOut, "replication_throughput_in": r.MsgThroughputIn,
			"replication_throughput_out": r.MsgThroughputOut, "replication_backlog": r.Backlog, "replication_rate_expired": r.MsgRateExpired,
			"replication_connected_count": oneIf(r.IsConnected), "replication_disconnected_count": oneIf(!r.IsConnected),
			"replication_delay_in_seconds": r.DelaySeconds,
		})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Subscriptions)) {
		e.addSubscription(labels+label("subscription", name), t.Subscriptions[name], withConsumers)
	}
}

func (e exposition) addSubscription(labels string, s api.SubscriptionStats, withConsumers bool) {
	e.add(labels, figures{
		"out_bytes_total": s.BytesOutCounter, "out_messages_total": s.MsgOutCounter,
		"subscription_back_log": s.MsgBacklog, "subscription_back_log_no_delayed": s.MsgBacklogNoDelayed,
		"subscription_delayed": s.MsgDelayed, "subscription_in_replay": s.MsgInReplay, "subscription_unacked_messages": s.UnackedMessages,
		"subscription_blocked_on_unacked_messages": oneIf(s.BlockedOnUnackedMsgs), "subscription_consumers_count": len(s.Consumers),
		"subscription_msg_rate_out": s.MsgRateOut, "subscription_msg_throughput_out": s.MsgThroughputOut,
		"subscription_msg_ack_rate": s.MessageAckRate, "subscription_msg_rate_redeliver": s.MsgRateRedeliver,
		"subscription_msg_rate_expired": s.MsgRateExpired, "subscription_total_msg_expired": s.TotalMsgExpired,
		"subscription_last_expire_timestamp": s.LastExpireTimestamp, "subscription_last_acked_timestamp": s.LastAckedTimestamp,
		"subscription_last_consumed_timestamp": s.LastConsumedTimestamp, "subscription_last_consumed_flow_timestamp": s.LastConsumedFlowTimestamp,
		"subscription_last_mark_delete_advanced_timestamp": s.LastMarkDeleteAdvancedTimestamp,
		"subscription_delayed_message_index_size_bytes":    s.DelayedIndexBytes,
	})
	if !withConsumers {
		return
	}
	for i, c := range s.Consumers { // Names may repeat, so the place in the list keeps the series apart.
		e.add(labels+label("consumer_name", c.ConsumerName)+label("consumer_id", strconv.Itoa(i)), figures{
			"consumer_msg_rate_out": c.MsgRateOut, "consumer_msg_throughput_out": c.MsgThroughputOut, "consumer_msg_ack_rate": c.MessageAckRate,
			"consumer_msg_rate_redeliver": c.MsgRateRedeliver, "consumer_unacked_messages": c.UnackedMessages,
			"consumer_blocked_on_unacked_messages": oneIf(c.BlockedOnUnackedMsgs), "consumer_available_permits": c.AvailablePermits,
		})
	}
}

func (s *Server) addTransactionMetrics(e exposition, cluster string) error {
	if !s.Engine.Settings().Transactions {
		return nil
	}
	count, err := s.Engine.Catalog.CoordinatorCount()
	for id := range int64(count) {
		stats, failure := s.Engine.Txns.Stats(id)
		err = cmp.Or(err, failure)
		e.add(cluster+label("coordinator_id", strconv.FormatInt(id, 10)), figures{
			"txn_active_count": stats.Ongoing, "txn_created_total": stats.Created, "txn_committed_total": stats.Committed,
			"txn_aborted_total": stats.Aborted, "txn_timeout_total": stats.TimedOut,
		})
	}
	return err
}
