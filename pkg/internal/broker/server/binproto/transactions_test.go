package binproto_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestATransactionReachesOnlyWhatItsRoleMay(t *testing.T) {
	s := startSecured(t, "transactionCoordinatorEnabled=true")
	for _, role := range []string{"rival", "producer", "consumer", "boss"} {
		s.admin(http.MethodPost, "namespaces/pulsar/system/permissions/"+role, `["produce"]`)
	}
	partition := sample(pb.BaseCommand_ADD_PARTITION_TO_TXN)
	subscription := sample(pb.BaseCommand_ADD_SUBSCRIPTION_TO_TXN)
	end := sample(pb.BaseCommand_END_TXN)
	partition.AddPartitionToTxn.Partitions = []string{"t"}
	subscription.AddSubscriptionToTxn.Subscription = []*pb.Subscription{{Topic: new("t"), Subscription: new("s")}}
	connect := sample(pb.BaseCommand_TC_CLIENT_CONNECT_REQUEST)
	connect.TcClientConnectRequest.TcId = new(uint64(0))
	if got := s.connect("stranger").
		outcome(connect, true) +
		" " + s.connect("stranger").
		outcome(sample(pb.BaseCommand_NEW_TXN), true); got != "denied denied" {
		t.Errorf("a role that cannot look the coordinator up: %s", got)
	}
	for role, want := range map[string]string{"rival": "denied denied", "producer": "ok denied", "consumer": "denied ok", "boss": "ok ok", "root": "ok ok"} {
		c := s.connect(role)
		c.send(
			&pb.BaseCommand{
				Type:   pb.BaseCommand_NEW_TXN.Enum(),
				NewTxn: &pb.CommandNewTxn{RequestId: new(uint64(1)), TxnTtlSeconds: new(uint64(3_600_000))},
			},
			nil,
		)
		number := c.expect(pb.BaseCommand_NEW_TXN_RESPONSE).Command.NewTxnResponse.TxnidLeastBits
		partition.AddPartitionToTxn.TxnidLeastBits, subscription.AddSubscriptionToTxn.TxnidLeastBits, end.EndTxn.TxnidLeastBits = number, number, number
		if got := c.outcome(partition, true) + " " + c.outcome(subscription, true); got != want {
			t.Errorf("%s adds a partition and a subscription: got %s, want %s", role, got, want)
		}
		for asker, isShown := range map[string]bool{"rival": false, "boss": role != "rival"} {
			url := fmt.Sprint(s.broker.AdminURL(), "/admin/v3/transactions/transactionMetadata/0/", *number)
			_, text := authtest.Request{Method: http.MethodGet, URL: url, Header: authtest.Bearer(asker)}.Do()
			if strings.Contains(text, `"t":`) != isShown || strings.Contains(text, role) != (asker == role) {
				t.Errorf("%s is shown this of the transaction of %s: %s", asker, role, text)
			}
		}
		end.EndTxn.TxnAction = nil
		if got := c.outcome(end, true); !strings.Contains(got, "neither COMMIT nor ABORT") {
			t.Errorf("%s ends it without an action: %s", role, got)
		}
		end.EndTxn.TxnAction = pb.TxnAction_COMMIT.Enum()
		if got := s.connect("stranger").outcome(end, true); !strings.Contains(got, "neither the owner") {
			t.Errorf("a stranger commits the transaction of %s: %s", role, got)
		}
		if got := c.outcome(end, true); got != "ok" {
			t.Errorf("%s commits: %s", role, got)
		}
	}
}

func TestTheRoutesOfTransactionsKeepTenantsApart(t *testing.T) {
	s := startSecured(t, "transactionCoordinatorEnabled=true")
	s.admin(http.MethodPut, "persistent/public/default/t/subscription/s", "")
	const topic, onlyRoot, granted, anyRole = "/public/default/t", "root", "producer consumer boss root", "stranger rival producer consumer boss root"
	for route, want := range map[string]string{
		"GET coordinators": anyRole, "GET coordinatorStats": anyRole, "GET slowTransactions/1": anyRole, "GET transactionMetadata/0/0": anyRole,
		"POST abortTransaction/0/0": onlyRoot, "POST transactionCoordinator/replicas": onlyRoot, "GET coordinatorInternalStats/0": onlyRoot,
		"GET transactionBufferInternalStats" + topic: onlyRoot, "GET pendingAckInternalStats" + topic + "/s": onlyRoot,
		"GET transactionBufferStats" + topic: granted, "GET transactionInBufferStats" + topic + "/0/0": granted, "GET pendingAckStats" + topic + "/s": granted,
		"GET transactionInPendingAckStats" + topic + "/s/0/0": granted, "GET positionStatsInPendingAck" + topic + "/s/0/0": granted,
	} {
		method, path, _ := strings.Cut(route, " ")
		var admitted []string
		for _, role := range []string{"stranger", "rival", "producer", "consumer", "boss", "root"} {
			status, _ := authtest.Request{
				Method: method,
				URL:    s.broker.AdminURL() + "/admin/v3/transactions/" + path,
				Header: authtest.Bearer(role),
			}.Do()
			if status != http.StatusUnauthorized {
				admitted = append(admitted, role)
			}
		}
		if got := strings.Join(admitted, " "); got != want {
			t.Errorf("%s admits %s, want %s", route, got, want)
		}
	}
}
