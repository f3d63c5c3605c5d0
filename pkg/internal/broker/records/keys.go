package records

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Separator joins the parts of a key. No namespace or domain holds it.
const Separator = "\x00"

// numberSize is the hexadecimal digits of a number in a key.
const numberSize = 16

// NamespacePrefix starts the keys of all that belongs to a namespace's topics.
func NamespacePrefix(ns names.Namespace) string { return ns.String() + Separator }

// DomainPrefix starts the TopicKey of each topic in a namespace and a domain.
func DomainPrefix(ns names.Namespace, domain names.Domain) string {
	return NamespacePrefix(ns) + string(domain) + Separator
}

// TopicKey sorts topics by namespace.
func TopicKey(name names.Topic) string { return DomainPrefix(name.Namespace, name.Domain) + name.Local }

// ParseTopicKey is the reverse of TopicKey.
func ParseTopicKey(key string) (names.Topic, error) {
	parts := strings.SplitN(key, Separator, 3)
	ns, err := names.ParseNamespace(parts[0])
	if err != nil || len(parts) != 3 {
		return names.Topic{}, fmt.Errorf("%w: the topic key %q", storage.ErrCorrupt, key)
	}
	return names.Topic{Domain: names.Domain(parts[1]), Namespace: ns, Local: parts[2]}, nil
}

// SchemaKey is shared by a topic's partitions and, as in Pulsar, by its namesake in the other domain.
func SchemaKey(name names.Topic) string { return NamespacePrefix(name.Namespace) + name.Base().Local }

// StreamKey starts the keys of all that belongs to one topic's entries.
func StreamKey(id storage.StreamID) string { return fmt.Sprintf("%0*x", numberSize, uint64(id)) }

// CutStreamKey splits a key that starts with a StreamKey.
func CutStreamKey(key string) (id storage.StreamID, rest string) {
	number, _ := strconv.ParseUint(key[:numberSize], 16, 64) // StreamKey wrote it.
	return storage.StreamID(number), key[numberSize:]
}

// CursorChangeKey sorts the changes to a topic's cursors in the order in which they were numbered.
func CursorChangeKey(id storage.StreamID, number uint64) string {
	return fmt.Sprintf("%s%0*x", StreamKey(id), numberSize, number)
}
