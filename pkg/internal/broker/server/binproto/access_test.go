package binproto_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// secured is a broker on which boss runs the tenant public, and producer and consumer have grants on public/default.
type secured struct {
	*testing.T
	broker *pulsartest.Broker
}

func startSecured(t *testing.T, settings ...string) secured {
	t.Helper()
	var options []pulsartest.Option
	for key, value := range authtest.Settings(settings...) {
		options = append(options, pulsartest.WithSetting(key, value))
	}
	s := secured{t, pulsartest.Start(t, options...)}
	s.admin(http.MethodPost, "tenants/public", `{"adminRoles":["boss"],"allowedClusters":["standalone"]}`)
	s.admin(http.MethodPut, "tenants/other", `{"adminRoles":["rival"],"allowedClusters":["standalone"]}`)
	s.admin(http.MethodPost, "namespaces/public/default/permissions/producer", `["produce"]`)
	s.admin(http.MethodPost, "namespaces/public/default/permissions/consumer", `["consume"]`)
	s.admin(http.MethodPut, "persistent/public/default/t", "")
	return s
}

func (s secured) admin(method, path, body string) string {
	s.Helper()
	status, text := authtest.Request{
		Method: method,
		URL:    s.broker.AdminURL() + "/admin/v2/" + path,
		Body:   body,
		Header: authtest.Bearer("root"),
	}.Do()
	if status/100 != 2 {
		s.Fatalf("%s %s: %d %s", method, path, status, text)
	}
	return text
}

func connectWith(token string) *pb.BaseCommand {
	return &pb.BaseCommand{Type: pb.BaseCommand_CONNECT.Enum(), Connect: &pb.CommandConnect{
		ClientVersion:   new("test"),
		ProtocolVersion: new(int32(21)),
		AuthMethodName:  new("token"),
		AuthData:        []byte(token),
		FeatureFlags:    &pb.FeatureFlags{SupportsAuthRefresh: new(true)},
	}}
}

func (s secured) connect(role string, claims ...jwt.MapClaims) client {
	s.Helper()
	c := dial(s.T, s.broker)
	c.send(connectWith(authtest.Token(role, claims...)), nil)
	c.expect(pb.BaseCommand_CONNECTED)
	return c
}

// sample is a command of that type about the topic t, its namespace, and the ids 1.
func sample(kind pb.BaseCommand_Type) *pb.BaseCommand {
	command := &pb.BaseCommand{Type: &kind}
	root := command.ProtoReflect()
	fill(root.Mutable(root.Descriptor().Fields().ByNumber(protoreflect.FieldNumber(kind))).Message())
	switch kind {
	case pb.BaseCommand_ACK:
		command.Ack.RequestId = new(uint64(1))
	case pb.BaseCommand_END_TXN:
		command.EndTxn.TxnAction = pb.TxnAction_ABORT.Enum()
	case pb.BaseCommand_SEEK:
		command.Seek.MessagePublishTime = new(uint64(1))
	case pb.BaseCommand_WATCH_TOPIC_LIST:
		command.WatchTopicList.TopicsPattern = new("public/default/.*")
	}
	return command
}

func fill(message protoreflect.Message) {
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		switch field := fields.Get(i); {
		case field.Cardinality() != protoreflect.Required:
		case field.Name() == "namespace":
			message.Set(field, protoreflect.ValueOfString("public/default"))
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOfString("t"))
		case field.Kind() == protoreflect.Uint64Kind:
			message.Set(field, protoreflect.ValueOfUint64(1))
		case field.Kind() == protoreflect.Uint32Kind:
			message.Set(field, protoreflect.ValueOfUint32(1))
		case field.Kind() == protoreflect.MessageKind:
			fill(message.Mutable(field).Message())
		default:
			message.Set(field, field.Default())
		}
	}
}

// outcome sends a command, and says what the answer amounts to. Where there is none, the answer to a PING stands in.
func (c client) outcome(command *pb.BaseCommand, isAnswered bool) string {
	var data []byte
	if command.Send != nil {
		data = entry(1, 1)
	}
	frames := must(wire.AppendFrame(nil, command, data))
	if !isAnswered {
		frames = must(wire.AppendFrame(frames, sample(pb.BaseCommand_PING), nil))
	}
	_, _ = c.Write(frames) // The read tells whether the connection is closed.
	for {
		frame, err := wire.ReadFrame(c, 1<<20)
		switch text := fmt.Sprint(frame.Command); {
		case err != nil:
			return "closed"
		case frame.Command.Message != nil || frame.Command.CloseConsumer != nil:
		case strings.Contains(text, "AuthorizationError"):
			return "denied"
		case strings.Contains(text, "AuthenticationError"):
			return "unknown"
		case strings.Contains(text, "Consumer not found") || strings.Contains(text, "not enabled"):
			return "void"
		case strings.Contains(text, "error") && !strings.Contains(text, "no-schema"):
			return text
		default:
			return "ok"
		}
	}
}

func TestEveryCommandAnswersEachRoleAsItsGrantsSay(t *testing.T) {
	// The columns are: nobody, a stranger, another tenant's admin, a producer, a consumer,
	// the tenant's admin and a super user.
	const (
		anyone      = "closed ok ok ok ok ok ok"
		eitherGrant = "closed denied denied ok ok ok ok"
		ownConsumer = "closed void void void ok ok ok"
		unavailable = "closed void void void void void void"
		nobody      = "closed closed closed closed closed closed closed"
	)
	type row struct {
		want     string
		after    pb.BaseCommand_Type
		isSilent bool
	}
	rows := map[pb.BaseCommand_Type]row{
		pb.BaseCommand_PING:          {want: anyone},
		pb.BaseCommand_PONG:          {want: anyone, isSilent: true},
		pb.BaseCommand_AUTH_RESPONSE: {want: "closed unknown unknown unknown unknown unknown unknown"},

		pb.BaseCommand_LOOKUP: {
			want: eitherGrant,
		},
		pb.BaseCommand_PARTITIONED_METADATA: {want: eitherGrant},
		pb.BaseCommand_GET_SCHEMA:           {want: eitherGrant},
		pb.BaseCommand_GET_TOPICS_OF_NAMESPACE: {
			want: eitherGrant,
		},
		pb.BaseCommand_WATCH_TOPIC_LIST:       {want: eitherGrant},
		pb.BaseCommand_WATCH_TOPIC_LIST_CLOSE: {want: anyone},

		pb.BaseCommand_SCALABLE_TOPIC_LOOKUP:       {want: eitherGrant},
		pb.BaseCommand_SCALABLE_TOPIC_CLOSE:        {want: anyone, isSilent: true},
		pb.BaseCommand_SCALABLE_TOPIC_SUBSCRIBE:    {want: "closed denied denied denied ok ok ok"},
		pb.BaseCommand_SCALABLE_TOPIC_UNSUBSCRIBE:  {want: anyone},
		pb.BaseCommand_WATCH_SCALABLE_TOPICS:       {want: unavailable},
		pb.BaseCommand_WATCH_SCALABLE_TOPICS_CLOSE: {want: anyone, isSilent: true},

		pb.BaseCommand_PRODUCER:             {want: "closed denied denied ok denied ok ok"},
		pb.BaseCommand_GET_OR_CREATE_SCHEMA: {want: "closed denied denied ok denied ok ok"},
		pb.BaseCommand_SEND: {
			want:  "closed closed closed ok closed ok ok",
			after: pb.BaseCommand_PRODUCER,
		},
		pb.BaseCommand_CLOSE_PRODUCER: {want: anyone},

		pb.BaseCommand_SUBSCRIBE:           {want: "closed denied denied denied ok ok ok"},
		pb.BaseCommand_ACK:                 {want: ownConsumer, after: pb.BaseCommand_SUBSCRIBE},
		pb.BaseCommand_SEEK:                {want: ownConsumer, after: pb.BaseCommand_SUBSCRIBE},
		pb.BaseCommand_UNSUBSCRIBE:         {want: ownConsumer, after: pb.BaseCommand_SUBSCRIBE},
		pb.BaseCommand_CONSUMER_STATS:      {want: ownConsumer, after: pb.BaseCommand_SUBSCRIBE},
		pb.BaseCommand_GET_LAST_MESSAGE_ID: {want: ownConsumer, after: pb.BaseCommand_SUBSCRIBE},
		// These are ignored without a consumer.
		pb.BaseCommand_FLOW: {
			want:     anyone,
			isSilent: true,
		},
		pb.BaseCommand_REDELIVER_UNACKNOWLEDGED_MESSAGES: {want: anyone, isSilent: true},
		pb.BaseCommand_CLOSE_CONSUMER:                    {want: anyone},

		pb.BaseCommand_TC_CLIENT_CONNECT_REQUEST: {want: unavailable},
		pb.BaseCommand_NEW_TXN:                   {want: unavailable},
		// TestATransactionReachesOnlyWhatItsRoleMay has transactions on.
		pb.BaseCommand_ADD_PARTITION_TO_TXN: {
			want: unavailable,
		},
		pb.BaseCommand_ADD_SUBSCRIPTION_TO_TXN: {want: unavailable},
		pb.BaseCommand_END_TXN:                 {want: unavailable},
	}
	s := startSecured(t)
	for number := range pb.BaseCommand_Type_name {
		kind := pb.BaseCommand_Type(number)
		r, isTaken := rows[kind]
		if !isTaken {
			r.want = nobody
		}
		var got []string
		for _, role := range []string{"", "stranger", "rival", "producer", "consumer", "boss", "root"} {
			got = append(got, s.attempt(role, r.after, kind, !r.isSilent))
		}
		if kind == pb.BaseCommand_CONNECT {
			r.want = "unknown closed closed closed closed closed closed" // For all but the first, it is their second.
		}
		if strings.Join(got, " ") != r.want {
			t.Errorf("%s:\n got %s\nwant %s", kind, strings.Join(got, " "), r.want)
		}
	}
}

// attempt sends a command as a role, after the one that it builds on. The empty role has not connected.
func (s secured) attempt(role string, first, kind pb.BaseCommand_Type, isAnswered bool) string {
	var c client
	if role == "" {
		c = dial(s.T, s.broker)
	} else {
		c = s.connect(role)
	}
	defer func() { _ = c.Close() }()
	ownSubscription := func(command *pb.BaseCommand) *pb.BaseCommand {
		if command.Subscribe != nil {
			command.Subscribe.Subscription = new(role + kind.String())
		}
		return command
	}
	if first != 0 {
		c.outcome(ownSubscription(sample(first)), true)
	}
	return c.outcome(ownSubscription(sample(kind)), isAnswered)
}

func TestARefusedClientCreatesNothing(t *testing.T) {
	s := startSecured(t, "allowAutoTopicCreationType=partitioned")
	metadata := sample(pb.BaseCommand_PARTITIONED_METADATA)
	withSubscription := producerCommand("p")
	metadata.PartitionMetadata.Topic = new("new")
	withSubscription.Producer.InitialSubscriptionName = new("s")
	if got := s.connect("stranger").
		outcome(metadata, true) +
		" " + s.connect("producer").
		outcome(withSubscription, true); got != "denied denied" {
		t.Error(got)
	}
	if got := s.admin(
		http.MethodGet, "persistent/public/default/partitioned", "",
	) + s.admin(http.MethodGet, "persistent/public/default/t/subscriptions", ""); got != "[][]" {
		t.Error(got)
	}
}

func TestNoRoleMaySpeakForAnother(t *testing.T) {
	hello := connectWith(authtest.Token("root"))
	hello.Connect.OriginalPrincipal = new("stranger")
	if got := dial(t, startSecured(t).broker).outcome(hello, true); got != "denied" {
		t.Error(got)
	}
}

func TestWhoeverLosesARightIsDisconnected(t *testing.T) {
	const ns, topic, tenant = "namespaces/public/default/", "persistent/public/default/t/", `{"adminRoles":[%s],"allowedClusters":["standalone"]}`
	for name, c := range map[string]struct{ grant, revoke [3]string }{
		"namespace":  {[3]string{"POST", ns + "permissions/ann", `["produce","consume"]`}, [3]string{"DELETE", ns + "permissions/ann"}},
		"topic":      {[3]string{"POST", topic + "permissions/ann", `["produce","consume"]`}, [3]string{"DELETE", topic + "permissions/ann"}},
		"wildcard":   {[3]string{"POST", ns + "permissions/a*", `["produce","consume"]`}, [3]string{"POST", ns + "permissions/a*", `["functions"]`}},
		"admin":      {[3]string{"POST", "tenants/public", fmt.Sprintf(tenant, `"ann"`)}, [3]string{"POST", "tenants/public", fmt.Sprintf(tenant, "")}},
		"super user": {[3]string{"POST", "brokers/configuration/superUserRoles/root,ann"}, [3]string{"DELETE", "brokers/configuration/superUserRoles"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSecured(t, "authorizationAllowWildcardsMatching=true")
			s.admin(c.grant[0], c.grant[1], c.grant[2])
			producer := s.connect("ann")
			consumer := s.connect("ann")
			waiter := s.connect("ann")
			bystander := s.connect("producer")
			producer.openProducer("p")
			consumer.subscribe("s")
			bystander.openProducer("q")
			waiting := producerCommand("w")
			waiting.Producer.ProducerAccessMode = pb.ProducerAccessMode_WaitForExclusive.Enum()
			waiter.send(waiting, nil)
			waiter.expect(pb.BaseCommand_PRODUCER_SUCCESS)

			s.admin(c.revoke[0], c.revoke[1], c.revoke[2])
			producer.expect(pb.BaseCommand_CLOSE_PRODUCER)
			consumer.expect(pb.BaseCommand_CLOSE_CONSUMER)
			waiter.expect(pb.BaseCommand_ERROR)
			// Going on as before stores nothing and gets nothing.
			producer.send(sendCommand(1), entry(1, 1))
			consumer.send(flowCommand(1), nil)
			bystander.send(sendCommand(1), entry(1, 1))
			if id := bystander.expect(pb.BaseCommand_SEND_RECEIPT).Command.SendReceipt.MessageId; id.GetEntryId() != 0 {
				t.Errorf("the first message is %v", id)
			}
			consumer.settle()
			if got := producer.outcome(
				producerCommand("p"), true,
			) + " " + consumer.outcome(subscribeCommand("s"), true); got != "denied denied" {
				t.Error(got)
			}
		})
	}
}

func TestReservingASubscriptionSendsOtherRolesAway(t *testing.T) {
	for path, body := range map[string]string{"permissions/subscription/s": `["ann"]`, "subscriptionAuthMode": `"Prefix"`} {
		s := startSecured(t)
		loser := s.connect("consumer")
		keeper := s.connect("consumer")
		loser.subscribe("s")
		keeper.subscribe("consumer-s")
		s.admin(http.MethodPost, "namespaces/public/default/"+path, body)
		loser.expect(pb.BaseCommand_CLOSE_CONSUMER)
		keeper.settle()
	}
}

func TestExpiredCredentialsAreRenewedOrTheConnectionIsClosed(t *testing.T) {
	t.Parallel()
	s := startSecured(t, "authenticationRefreshCheckSeconds=1")
	// The token lasts for long enough to connect on a busy machine.
	brief := func() jwt.MapClaims { return jwt.MapClaims{"exp": time.Now().Unix() + 3} }
	answering := func(token string) func(client) {
		return func(c client) {
			c.expect(pb.BaseCommand_AUTH_CHALLENGE)
			c.send(
				&pb.BaseCommand{
					Type:         pb.BaseCommand_AUTH_RESPONSE.Enum(),
					AuthResponse: &pb.CommandAuthResponse{Response: &pb.AuthData{AuthData: []byte(token)}},
				},
				nil,
			)
		}
	}
	renewing := s.connect("producer", brief())
	changing := s.connect("producer", brief())
	forging := s.connect("producer", brief())
	silent := s.connect("producer", brief())
	unable := dial(t, s.broker)
	hello := connectWith(authtest.Token("producer", brief()))
	hello.Connect.FeatureFlags = nil
	unable.send(hello, nil)
	unable.expect(pb.BaseCommand_CONNECTED)

	answering(authtest.Token("producer"))(renewing)
	answering(authtest.Token("root"))(changing)
	answering(authtest.Token("producer") + "x")(forging)
	for _, c := range []client{changing, forging, silent, unable} {
		c.expectClosed()
	}
	renewing.openProducer("p")
}
