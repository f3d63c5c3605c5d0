package subscription

import (
	"strings"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// IsReplicatorName reports whether the name is that of the cursor which holds another cluster's backlog.
func IsReplicatorName(name string) bool { return strings.HasPrefix(name, wire.ReplicatorPrefix) }

// CheckName refuses a name that no client may give a subscription.
func CheckName(name string) error {
	switch {
	case name == "":
		return api.Invalid("Empty subscription name")
	case len(name) > names.MaxLength:
		return api.Invalid("The subscription's name is longer than %d bytes", names.MaxLength)
	case IsReplicatorName(name):
		return reservedName()
	case !utf8.ValidString(name):
		return api.Invalid("The subscription's name is not UTF-8")
	}
	return nil
}

// CheckConsumerName is CheckName for a consumer, to which Pulsar denies more names than to the admin API.
func CheckConsumerName(name string, isPersistent bool) error {
	isDedupCursor := isPersistent && name == "pulsar.dedup"
	if isDedupCursor || strings.HasPrefix(name, strings.TrimSuffix(wire.ReplicatorPrefix, ".")) {
		return reservedName()
	}
	return CheckName(name)
}

func reservedName() error {
	return api.Invalid("Subscription with reserved subscription name attempted.")
}
