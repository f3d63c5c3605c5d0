package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// cursors is what a subscription had acknowledged when the command started. Only the admin API tells that without
// moving it.
type cursors struct {
	// byTopic lacks the partitions that do not have the subscription.
	byTopic map[names.Topic]*cursor
	// last saves the lookup while the messages are of one partition.
	lastSource *messaging.Source
	last       *cursor
}

type cursor struct {
	api.Cursor
	// batches is what consume has noted in this home.
	batches messaging.Noted
}

// has reports whether a message is unacknowledged.
func (c *cursors) has(m *messaging.Message) bool {
	if m.Source != c.lastSource {
		c.lastSource = m.Source
		c.last = c.byTopic[m.Source.Topic]
	}
	return c.last != nil && !c.last.HasAcked(m.ID.MessageID) && !c.last.batches.HasAcked(m)
}

func (s *session) fetchCursors(
	l *link, adminURL string, partitions []names.Topic, subscription string,
) (*cursors, error) {
	admin, closeAdmin, err := s.admin(l, adminURL)
	if err != nil {
		return nil, err
	}
	defer closeAdmin()
	bookmarks := s.broker.bookmarks(subscription)
	list, err := rest.Each(l.usable, partitions, func(ctx context.Context, topic names.Topic) (*cursor, error) {
		found, err := fetchCursor(ctx, admin, topic, subscription)
		if found != nil {
			found.batches = bookmarks.Peek(topic, found.MarkDelete)
		}
		return found, err
	})
	if err != nil {
		return nil, fmt.Errorf("get the position of the subscription: %w", err)
	}
	found := &cursors{byTopic: map[names.Topic]*cursor{}}
	for i, topic := range partitions {
		found.byTopic[topic] = list[i]
	}
	return found, nil
}

// admin returns a client of the link's broker. It never takes the web address of one broker for that of another that
// --url names.
func (s *session) admin(l *link, adminURL string) (client *rest.Client, closeIt func(), err error) {
	if l.lease != nil {
		return l.lease.Admin(), func() {}, nil
	}
	config := s.broker.config
	given := s.flags.url.Value
	switch {
	case adminURL != "":
	case strings.HasPrefix(given, "http"):
		adminURL = given
	case given != "" && !s.isUsualBroker(given):
		return nil, nil, fmt.Errorf("the web address of the broker at %s is unknown: give it as --admin-url",
			s.flags.url.Name())
	}
	admin, err := config.Admin(l.usable, adminURL, s.flags.security())
	if err != nil {
		return nil, nil, err
	}
	return admin.Client, admin.HTTP.CloseIdleConnections, nil
}

// isUsualBroker reports whether a URL is the one that the command would use without --url.
func (s *session) isUsualBroker(given string) bool {
	usual, err := s.broker.config.ServiceAddress("")
	return err == nil && connect.IsSameAddress(usual.URL, given)
}

// fetchCursor returns nil if the topic or the subscription is missing.
func fetchCursor(ctx context.Context, admin *rest.Client, topic names.Topic, subscription string) (*cursor, error) {
	type listedCursor struct{ MarkDeletePosition, IndividuallyDeletedMessages string }
	stats, err := rest.Get[struct{ Cursors map[string]listedCursor }](ctx,
		admin, rest.TopicPath(topic)+"/internalStats")
	if api.StatusOf(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listed, ok := stats.Cursors[subscription]
	for key, other := range stats.Cursors {
		// Apache's broker lists them under their names as a URL would have them.
		if name, err := url.QueryUnescape(key); !ok && err == nil && name == subscription {
			listed = other
			ok = true
		}
	}
	if !ok {
		return nil, nil
	}
	parsed, err := api.ParseCursor(listed.MarkDeletePosition, listed.IndividuallyDeletedMessages)
	return &cursor{Cursor: parsed}, err
}
