package binproto_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// setPartitions creates the topic t with PUT, and gives it more partitions with POST.
func setPartitions(t *testing.T, b *pulsartest.Broker, method, count string) {
	t.Helper()
	url := b.AdminURL() + "/admin/v2/persistent/public/default/t/partitions"
	if status, text := (authtest.Request{Method: method, URL: url, Body: count}).Do(); status != http.StatusNoContent {
		t.Fatal(status, text)
	}
}

func TestALayoutNamesThePartitions(t *testing.T) {
	b := pulsartest.Start(t)
	setPartitions(t, b, http.MethodPut, "3")
	c := connect(t, b, "test")
	for topic, want := range map[string]string{
		"t":                         "0:0-21844:t-partition-0 1:21845-43689:t-partition-1 2:43690-65535:t-partition-2 ",
		"new":                       "0:0-65535:new ",
		"t-partition-0":             "does not take a single partition",
		"topic://public/default/t":  "scalable topics, which pulsarkit neither stores nor reads",
		"non-persistent://a/b/c":    "do not support non-persistent",
		"persistent://no/such/name": "Namespace",
	} {
		lookup := sample(pb.BaseCommand_SCALABLE_TOPIC_LOOKUP)
		lookup.ScalableTopicLookup.Topic = &topic
		c.send(lookup, nil)
		update := c.expect(pb.BaseCommand_SCALABLE_TOPIC_UPDATE).Command.ScalableTopicUpdate
		got := update.GetMessage()
		for _, s := range update.GetDag().GetSegments() {
			name := strings.TrimPrefix(s.GetLegacyTopicName(), "persistent://public/default/")
			got += fmt.Sprintf("%d:%d-%d:%s ", s.GetSegmentId(), s.GetHashStart(), s.GetHashEnd(), name)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", topic, got, want)
		}
	}
}

func checkShare(t *testing.T, assignment *pb.ScalableConsumerAssignment, want string) {
	t.Helper()
	got := ""
	for _, segment := range assignment.GetSegments() {
		got += fmt.Sprint(segment.GetSegmentId())
	}
	if assignment == nil || got != want {
		t.Fatalf("the assignment is %v, want the partitions %q", assignment, want)
	}
}

func join(t *testing.T, b *pulsartest.Broker, name, want string) client {
	t.Helper()
	c := connect(t, b, "test")
	request := sample(pb.BaseCommand_SCALABLE_TOPIC_SUBSCRIBE)
	request.ScalableTopicSubscribe.ConsumerName = &name
	c.send(request, nil)
	response := c.expect(pb.BaseCommand_SCALABLE_TOPIC_SUBSCRIBE_RESPONSE).Command.ScalableTopicSubscribeResponse
	checkShare(t, response.Assignment, want)
	return c
}

func expectShare(t *testing.T, c client, want string) {
	t.Helper()
	update := c.expect(pb.BaseCommand_SCALABLE_TOPIC_ASSIGNMENT_UPDATE).Command.ScalableTopicAssignmentUpdate
	checkShare(t, update.Assignment, want)
}

func TestAGroupSharesThePartitions(t *testing.T) {
	b := pulsartest.Start(t, pulsartest.WithSetting("scalableTopicConsumerSessionGracePeriodSeconds", "0"))
	setPartitions(t, b, http.MethodPut, "2")
	ann := join(t, b, "ann", "01")
	bob := join(t, b, "bob", "1")
	expectShare(t, ann, "0")
	cat := join(t, b, "cat", "")

	setPartitions(t, b, http.MethodPost, "4")
	expectShare(t, ann, "03")
	expectShare(t, bob, "1")
	expectShare(t, cat, "2")

	bob.send(sample(pb.BaseCommand_SCALABLE_TOPIC_UNSUBSCRIBE), nil)
	bob.expect(pb.BaseCommand_SUCCESS)
	expectShare(t, ann, "02")
	expectShare(t, cat, "13")

	_ = ann.Close()
	expectShare(t, cat, "0123")
}

func TestAConsumerThatReconnectsInTimeKeepsItsPartitions(t *testing.T) {
	b := pulsartest.Start(t)
	setPartitions(t, b, http.MethodPut, "2")
	ann := join(t, b, "ann", "01")
	bob := join(t, b, "bob", "1")
	expectShare(t, ann, "0")

	bob.send(sample(pb.BaseCommand_CONNECT), nil) // A second CONNECT makes the broker hang up.
	bob.expectClosed()
	stale := join(t, b, "bob", "1")
	join(t, b, "bob", "1")
	stale.send(sample(pb.BaseCommand_SCALABLE_TOPIC_UNSUBSCRIBE), nil)
	stale.expect(pb.BaseCommand_SUCCESS)
	ann.settle()
}
