package broker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

const geo = "persistent/public/geo/"

// site is one of several clusters.
type site struct {
	*testing.T
	*pulsartest.Broker
	name string
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) try(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(s.Context(),
		method, s.AdminURL()+"/admin/v2/"+path, strings.NewReader(body))
	s.check(err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	answer, err := io.ReadAll(response.Body)
	s.check(errors.Join(err, response.Body.Close()))
	if response.StatusCode > 299 {
		return "", fmt.Errorf("%s %s on %s: %s", method, path, s.name, answer)
	}
	return string(answer), nil
}

func (s site) call(method, path, body string) string {
	s.Helper()
	answer, err := s.try(method, path, body)
	s.check(err)
	return answer
}

func (s site) record() string {
	return fmt.Sprintf(`{"serviceUrl":%q,"brokerServiceUrl":%q}`, s.AdminURL(), s.ServiceURL())
}

// sites starts clusters that all replicate public/geo, with deduplication.
func sites(t *testing.T, names ...string) (all []site) {
	t.Helper()
	t.Parallel()
	for _, name := range names {
		all = append(
			all,
			site{
				t,
				pulsartest.Start(t, pulsartest.WithSetting("clusterName", name),
					pulsartest.WithSetting("brokerDeduplicationEnabled", "true")),
				name,
			},
		)
	}
	list := `["` + strings.Join(names, `","`) + `"]`
	for _, s := range all {
		for _, other := range all {
			if other.name != s.name {
				s.call(http.MethodPut, "clusters/"+other.name, other.record())
			}
		}
		s.call(http.MethodPost, "tenants/public", `{"allowedClusters":`+list+`}`)
		s.call(http.MethodPut, "namespaces/public/geo", `{"replication_clusters":`+list+`}`)
	}
	return all
}

func (s site) await(what string, isTrue func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !isTrue(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("on %s, it never came to be that %s", s.name, what)
		}
	}
}

func (s site) replication(topic, to string) api.ReplicatorStats {
	var stats struct {
		Replication map[string]api.ReplicatorStats
	}
	if answer, err := s.try(http.MethodGet, geo+topic+"/stats", ""); err == nil {
		s.check(json.Unmarshal([]byte(answer), &stats))
	}
	return stats.Replication[to]
}

func (s site) awaitCaughtUp(topic string, others ...site) {
	s.Helper()
	for _, other := range others {
		s.await(
			other.name+" has caught up",
			func() bool { r := s.replication(topic, other.name); return r.IsConnected && r.Backlog == 0 },
		)
	}
}

func (s site) withClient(use func(pulsar.Client)) {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: s.ServiceURL(), Logger: log.DefaultNopLogger()})
	s.check(err)
	defer client.Close()
	use(client)
}

func (s site) send(options pulsar.ProducerOptions, messages ...*pulsar.ProducerMessage) {
	s.withClient(func(client pulsar.Client) {
		options.Topic, options.SendTimeout = "public/geo/"+options.Topic, -1 // Its timer would outlive the test.
		producer, err := client.CreateProducer(options)
		s.check(err)
		for _, message := range messages {
			producer.SendAsync(s.Context(), message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
				if err != nil {
					s.Error(err)
				}
			})
		}
		s.check(producer.FlushWithCtx(s.Context()))
	})
}

func (s site) sendTexts(topic string, texts ...string) {
	var messages []*pulsar.ProducerMessage
	for _, text := range texts {
		messages = append(messages, &pulsar.ProducerMessage{Payload: []byte(text)})
	}
	s.send(pulsar.ProducerOptions{Topic: topic, DisableBatching: true}, messages...)
}

// stored returns all that a topic has.
func (s site) stored(topic string) (messages []pulsar.Message) {
	s.withClient(func(client pulsar.Client) {
		reader, err := client.CreateReader(
			pulsar.ReaderOptions{Topic: "public/geo/" + topic, StartMessageID: pulsar.EarliestMessageID()},
		)
		s.check(err)
		for reader.HasNext() {
			message, err := reader.Next(s.Context())
			s.check(err)
			messages = append(messages, message)
		}
	})
	return messages
}

// want checks all that the topic t has.
func (s site) want(want ...string) {
	s.Helper()
	var got []string
	for _, message := range s.stored("t") {
		got = append(got, string(message.Payload()))
	}
	if !slices.Equal(got, want) {
		s.Errorf("%s has %d messages, %.200q, want %d, %.200q", s.name, len(got), got, len(want), want)
	}
}

func TestMessagesReachEveryClusterOnceAndAsTheyWere(t *testing.T) {
	all := sites(t, "a", "b", "c")
	a := all[0]
	b := all[1]
	c := all[2]
	a.send(
		pulsar.ProducerOptions{Topic: "t", Name: "origin", DisableBatching: true, CompressionType: pulsar.LZ4},
		&pulsar.ProducerMessage{
			Payload:    []byte("everywhere"),
			Key:        "k",
			Properties: map[string]string{"p": "v"},
			EventTime:  time.UnixMilli(1234),
		},
		&pulsar.ProducerMessage{Payload: []byte("local"), DisableReplication: true},
		&pulsar.ProducerMessage{Payload: []byte("for c"), ReplicationClusters: []string{"a", "c"}},
	)
	a.awaitCaughtUp("t", b, c)
	b.sendTexts("t", "from b")
	b.awaitCaughtUp("t", a, c)
	a.awaitCaughtUp("t", b, c)
	c.awaitCaughtUp("t", a, b)
	a.want("everywhere", "local", "for c", "from b")
	b.want("everywhere", "from b")
	c.want("everywhere", "for c", "from b")

	original := a.stored("t")[0]
	replica := b.stored("t")[0]
	if replica.GetReplicatedFrom() != "a" || replica.ProducerName() != "origin" || replica.Key() != "k" ||
		replica.Properties()["p"] != "v" ||
		replica.EventTime().UnixMilli() != 1234 ||
		!replica.PublishTime().Equal(original.PublishTime()) {
		t.Errorf("the replica is %+v", replica)
	}
	if stats := a.replication("t", "b"); stats.MsgOutCount != 1 || stats.MsgInCount != 1 {
		t.Errorf("the statistics are %+v", stats)
	}
	if list := a.call(http.MethodGet, geo+"t/subscriptions", ""); strings.Contains(list, "pulsar.repl") {
		t.Errorf("the subscriptions are %s", list)
	}
}

func numbered(count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

func TestTheBacklogWaitsForAClusterThatIsDownAndNothingIsRepeated(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	texts := numbered(3000)
	a.sendTexts("t", texts[:1000]...)
	a.awaitCaughtUp("t", b)

	a.call(http.MethodPost, "clusters/b", `{}`)
	a.sendTexts("t", texts[1000:]...)
	a.Advance(24 * time.Hour) // Neither retention nor inactivity takes the backlog.
	a.Restart()
	if stats := a.replication("t", "b"); stats.IsConnected || stats.Backlog != 2000 {
		t.Errorf("while b is out of reach, the statistics are %+v", stats)
	}
	// A crash may forget where the cursor was, so the first thousand are sent again.
	a.call(http.MethodPost, geo+"t/subscription/pulsar.repl.b/resetcursor/0", "")
	a.call(http.MethodPost, "clusters/b", b.record())
	b.DropConnections()
	b.Restart()
	a.Restart() // No client asks for the topic after this.
	b.await("it has them all", func() bool {
		return strings.Contains(b.call(http.MethodGet, geo+"t/internalStats", ""), `"numberOfEntries":3000`)
	})
	a.awaitCaughtUp("t", b)
	b.want(texts...)
}

// answerEater passes on what a broker says, until it is hungry.
type answerEater struct {
	io.Writer
	isHungry *atomic.Bool
}

func (e answerEater) Write(data []byte) (int, error) {
	if e.isHungry.Load() {
		return len(data), nil
	}
	return e.Writer.Write(data)
}

func TestWhatWasStoredButNotConfirmedIsNotSentAgain(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	// It stands for a broker that has lost its marks.
	b.call(http.MethodPost, "namespaces/public/geo/deduplication", "false")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	a.check(err)
	defer func() { a.check(listener.Close()) }()
	var isHungry atomic.Bool
	go func() {
		for here, err := listener.Accept(); err == nil; here, err = listener.Accept() {
			there, err := net.Dial("tcp", strings.TrimPrefix(b.ServiceURL(), "pulsar://"))
			isHungry.Store(false)
			if err != nil {
				_ = here.Close()
				continue
			}
			go func() { _, _ = io.Copy(there, here); _ = there.Close() }()
			go func() { _, _ = io.Copy(answerEater{here, &isHungry}, there); _ = here.Close() }()
		}
	}()
	a.call(http.MethodPost, "clusters/b", fmt.Sprintf(`{"brokerServiceUrl":"pulsar://%s"}`, listener.Addr()))
	texts := append([]string{"the first, and by far the largest"}, numbered(20)...)
	a.sendTexts("t", texts[0])
	a.awaitCaughtUp("t", b)
	isHungry.Store(true)
	a.sendTexts("t", texts[1:]...)
	b.await("it has them all", func() bool {
		return strings.Contains(b.call(http.MethodGet, geo+"t/internalStats", ""), `"numberOfEntries":21`)
	})
	b.DropConnections()
	a.awaitCaughtUp("t", b)
	b.want(texts...)
}

func TestPartitionsAndSchemasFollow(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	hasPartitions := func(count int) func() bool {
		return func() bool {
			answer, _ := b.try(http.MethodGet, geo+"p/partitions", "")
			return strings.Contains(answer, fmt.Sprint(`"partitions":`, count))
		}
	}
	a.call(http.MethodPut, geo+"p/partitions", "2")
	b.await("it has 2 partitions", hasPartitions(2))
	a.call(http.MethodPost, geo+"p/partitions", "3")
	b.await("it has 3 partitions", hasPartitions(3))

	const older = `{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`
	const newer = `{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"m","type":"int","default":0}]}`
	b.call(http.MethodPost, "schemas/public/geo/p/schema", fmt.Sprintf(`{"type":"JSON","schema":%q}`, older))
	a.send(pulsar.ProducerOptions{Topic: "p-partition-2", Schema: pulsar.NewJSONSchema(newer, nil)},
		&pulsar.ProducerMessage{Value: map[string]int{"n": 1, "m": 2}})
	a.awaitCaughtUp("p-partition-2", b)
	if here, there := a.stored("p-partition-2")[0].SchemaVersion(), b.stored("p-partition-2")[0].SchemaVersion(); here[7] != 0 ||
		there[7] != 1 {
		t.Errorf("its schema's version is %v on a, and %v on b, which had another first", here, there)
	}
}

func TestATopicsOwnClustersBeatItsNamespaces(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	a.sendTexts("t", "before")
	a.awaitCaughtUp("t", b)
	a.call(http.MethodPost, geo+"t/replication", `["a"]`)
	a.sendTexts("t", "during")
	a.call(http.MethodDelete, geo+"t/replication", "")
	a.sendTexts("t", "after")
	a.awaitCaughtUp("t", b)
	b.want("before", "after")
}

func TestTheReplicatorsRateHoldsItBack(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	a.call(
		http.MethodPost,
		"namespaces/public/geo/replicatorDispatchRate",
		`{"dispatchThrottlingRateInMsg":2,"dispatchThrottlingRateInByte":-1,"ratePeriodInSecond":3600}`,
	)
	a.sendTexts("t", numbered(5)...)
	a.await("two have gone", func() bool { r := a.replication("t", "b"); return r.MsgOutCount == 2 && r.Backlog == 3 })
	b.want("0", "1")
	a.call(http.MethodDelete, "namespaces/public/geo/replicatorDispatchRate", "")
	a.awaitCaughtUp("t", b)
	b.want(numbered(5)...)
}

func TestAnEntryThatIsRefusedHoldsBackTheLaterOnes(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	large := strings.Repeat("x", 2000)
	b.call(http.MethodPut, geo+"t", "")
	b.call(http.MethodPost, geo+"t/maxMessageSize", "1000")
	a.sendTexts("t", "first", large, "last")
	a.await("it has been sent twice", func() bool { return a.replication("t", "b").MsgOutCount > 3 })
	b.want("first")
	b.call(http.MethodDelete, geo+"t/maxMessageSize", "")
	a.awaitCaughtUp("t", b)
	b.want("first", large, "last")
}

func TestANonPersistentTopicIsReplicatedWhileBothAreUp(t *testing.T) {
	all := sites(t, "a", "b")
	a := all[0]
	b := all[1]
	const topic = "non-persistent://public/geo/live"
	b.withClient(func(there pulsar.Client) {
		consumer, err := there.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s"})
		b.check(err)
		a.withClient(func(here pulsar.Client) {
			producer, err := here.CreateProducer(pulsar.ProducerOptions{Topic: topic, SendTimeout: -1})
			a.check(err)
			b.await("a message has come", func() bool {
				_, err := producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: []byte("live")})
				a.check(err)
				return len(consumer.Chan()) > 0
			})
		})
		if message := <-consumer.Chan(); string(message.Payload()) != "live" || message.GetReplicatedFrom() != "a" {
			t.Errorf("it is %+v", message)
		}
	})
}

func TestReplicationLogsInWithATokenOverTLS(t *testing.T) {
	a := sites(t, "a")[0]
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	own := authtest.Issue(t, "broker", authority, time.Hour)
	b := authtest.Must(broker.Start(t.Context(), broker.Config{Settings: authtest.Settings("clusterName=b",
		"brokerServicePortTls=0", "webServicePortTls=0", "tlsCertificateFilePath="+own.File,
		"tlsKeyFilePath="+own.KeyFile)}))
	defer func() { a.check(b.Close()) }()
	onB := func(method, path string) string {
		_, answer := authtest.Request{
			Method: method,
			URL:    b.AdminURL() + "/admin/v2/" + path,
			Header: authtest.Bearer("root"),
		}.Do()
		return answer
	}
	onB(http.MethodPut, "namespaces/public/geo")
	as := func(role string) string {
		return fmt.Sprintf(
			`{"serviceUrlTls":%q,"brokerServiceUrlTls":%q,"brokerClientTlsEnabled":true,"brokerClientTrustCertsFilePath":%q,
			"authenticationPlugin":"org.apache.pulsar.client.impl.auth.AuthenticationToken","authenticationParameters":"token:%s"}`,
			b.AdminURLTLS(),
			b.ServiceURLTLS(),
			authority.File,
			authtest.Token(role),
		)
	}
	a.call(http.MethodPut, "clusters/b", as("stranger"))
	a.call(http.MethodPost, "tenants/public", `{"allowedClusters":["a","b"]}`)
	a.call(http.MethodPost, "namespaces/public/geo/replication", `["a","b"]`)
	a.call(http.MethodPut, geo+"p/partitions", "1")
	a.sendTexts("p", "secret")
	if stats := a.replication("p-partition-0", "b"); stats.IsConnected || stats.Backlog != 1 {
		t.Errorf("as a stranger, the statistics are %+v", stats)
	}
	a.call(http.MethodPost, "clusters/b", as("root"))
	a.awaitCaughtUp("p-partition-0", site{name: "b"})
	if got := onB(http.MethodGet, geo+"p-partition-0/examinemessage"); got != "secret" {
		t.Errorf("b has %q", got)
	}
}
