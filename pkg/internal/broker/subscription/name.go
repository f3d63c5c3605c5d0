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
		return api.Invalid("Subscription with reserved subscription name attempted.")
	case !utf8.ValidString(name):
		return api.Invalid("The subscription's name is not UTF-8")
	}
	return nil
}
