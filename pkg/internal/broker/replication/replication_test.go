package replication_test

import (
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/replication"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func TestMessagesGoToTheOtherListedClusters(t *testing.T) {
	for listed, want := range map[string][]string{
		"standalone":           nil,
		"east,standalone,west": {"east", "west"},
		"east,west":            nil,
	} {
		set := policy.ReplicationClusters.Put(nil, strings.Split(listed, ","))
		if got := replication.Destinations(
			policy.Layers{Namespace: set, Broker: settings.Default()},
		); !slices.Equal(got, want) {
			t.Errorf("with %s they go to %v, want %v", listed, got, want)
		}
	}
}

// backlog is a source that must not be moved.
type backlog struct{ *testing.T }

func (backlog) Backlog() (start, end storage.Seq) { return 0, 1 }

func (backlog) Read(storage.Seq, int) ([]subscription.Entry, error) { return nil, nil }

func (b backlog) Advance(end storage.Seq) { b.Errorf("the cursor was moved to %d", end) }

func newClusters(record *api.Cluster, log io.Writer) *replication.Clusters {
	return replication.NewClusters(replication.Options{
		Catalog: replication.Catalog{
			Settings: settings.Default,
			Cluster:  func(string) (api.Cluster, error) { return *record, nil },
		},
		Logger: slog.New(slog.NewTextHandler(log, nil)),
		Now:    time.Now,
		Window: func(now time.Time) rate.Window { return rate.WindowAt(now, now, 60) },
	})
}

func replicate(t *testing.T, clusters *replication.Clusters, current *replication.Replicator) *replication.Replicator {
	t.Helper()
	r, err := clusters.Replicate(names.Topic{Local: "t"}, "east", backlog{t}, current)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAClusterWithoutAnAddressKeepsTheBacklogAndIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		clusters := newClusters(new(api.NewCluster()), &log)
		r := replicate(t, clusters, nil)
		time.Sleep(time.Hour)
		if r.Stats(time.Now()).IsConnected {
			t.Error("it says that it is connected")
		}
		r.Stop()
		clusters.Close()
		if count := strings.Count(log.String(), "keeps its backlog"); count != 1 {
			t.Errorf("the log has the cause %d times:\n%s", count, &log)
		}
	})
}

func TestAReplicatorLastsUntilItsClustersRecordChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		record := api.NewCluster()
		clusters := newClusters(&record, io.Discard)
		first := replicate(t, clusters, nil)
		if replicate(t, clusters, first) != first {
			t.Error("it was replaced although nothing had changed")
		}
		record.PeerClusterNames = []string{"west"}
		second := replicate(t, clusters, first)
		if second == first {
			t.Error("it was kept after a change")
		}
		second.Stop()
		clusters.Close() // It would wait for ever if the first were still running.
	})
}
