package admin

import (
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// mask replaces, for --stable, what differs from run to run in an answer.
type mask func(*call, output.Value) output.Value

// masks lists the commands whose answers hold more than what users put there. No other answer is touched.
func masks() map[string]mask {
	all := map[string]mask{
		"topics get-backlog-size":    func(*call, output.Value) output.Value { return output.Number(0) },
		"clusters get":               maskOwnCluster,
		"brokers list":               func(_ *call, list output.Value) output.Value { return list.Each(output.Value.StableAddress) },
		"brokers namespaces":         maskOwnNamespaces,
		"brokers get-runtime-config": maskPorts,
	}
	const ofTopics, ofComponents = "stats stats-internal lookup", "status"
	const ofStoredTopics = ofTopics + " partitioned-stats partitioned-stats-internal info-internal"
	for group, names := range map[string]string{
		"topics": ofStoredTopics + " partitioned-lookup", "persistent": ofStoredTopics, "non-persistent": ofTopics,
		"brokers":             "leader-broker get-internal-config",
		"broker-stats":        "monitoring-metrics topics mbeans allocator-stats load-report",
		"proxy-stats":         "connections topics",
		"bookies":             "list-bookies",
		"ns-isolation-policy": "brokers",
		"functions":           ofComponents + " stats", "sources": ofComponents, "sinks": ofComponents,
		"functions-worker": "get-cluster get-cluster-leader function-stats monitoring-metrics",
		"packages":         "get-metadata",
		"transactions": "coordinators-list coordinator-stats coordinator-internal-stats slow-transactions transaction-metadata " +
			"transaction-buffer-stats buffer-snapshot-internal-stats pending-ack-stats pending-ack-internal-stats",
	} {
		for name := range strings.FieldsSeq(names) {
			all[group+" "+name] = maskMeasurements
		}
	}
	return all
}

// masked leaves alone an answer that is not JSON.
func (c *call) masked(body []byte) []byte {
	value, err := output.Parse(body)
	if err != nil || value.Kind == output.Null {
		return body
	}
	return []byte(c.mask(c, value).Compact())
}

// listOf asks for something that helps to tell the broker's names from the user's. A refusal means no help.
func (c *call) listOf(path string) []string {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return nil
	}
	list, _ := rest.Get[[]string](c.ctx, client, path)
	return list
}

func maskMeasurements(c *call, stats output.Value) output.Value {
	var clusters []string
	return stats.Stable(func(name string) bool {
		if clusters == nil {
			clusters = append(c.listOf("/admin/v2/clusters"), "standalone")
		}
		return slices.Contains(clusters, name)
	})
}

// maskOwnCluster leaves the addresses that a user gave to another cluster.
func maskOwnCluster(c *call, cluster output.Value) output.Value {
	address, err := url.Parse(cluster.Field("serviceUrl").Text)
	if err != nil || !slices.Contains(c.listOf("/admin/v2/brokers"), address.Host) {
		return cluster
	}
	for _, key := range []string{"serviceUrl", "serviceUrlTls", "brokerServiceUrl", "brokerServiceUrlTls"} {
		cluster = cluster.With(key, cluster.Field(key).StableAddress())
	}
	return cluster
}

// maskOwnNamespaces is for those that a broker names after its address.
func maskOwnNamespaces(_ *call, bundles output.Value) output.Value {
	for i, bundle := range bundles.Items {
		if strings.HasPrefix(bundle.Key, "pulsar/") {
			bundles.Items[i].Key = output.StableAddresses(bundle.Key)
		}
	}
	return bundles
}

func maskPorts(_ *call, settings output.Value) output.Value {
	return settings.Each(func(setting output.Value) output.Value {
		if strings.Contains(setting.Key, "ServicePort") && setting.Int() > 0 {
			setting.Text = "0"
		}
		return setting
	})
}

// shownMessage sets the message off from any before it.
// For --stable it keeps the event time, which is the producer's own.
func (c *call) shownMessage(message output.Message) output.Message {
	message.Follows = c.session.hasShownMessage
	c.session.hasShownMessage = true
	if c.isOneOfSeveral {
		message.Topic = c.topic.String()
	}
	if !c.session.isStable {
		return message
	}
	message.PublishTime = 0
	for _, time := range []**int64{&message.DeliverAt, &message.BrokerTime} {
		if *time != nil {
			*time = new(int64)
		}
	}
	return message
}

// shownSchema adds the name, which a broker does not send.
func (c *call) shownSchema(schema output.Schema) output.Schema {
	schema.Name = c.topic.Local
	if c.session.isStable {
		schema.Timestamp = 0
	}
	return schema
}
