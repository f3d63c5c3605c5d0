package auth

import (
	"crypto/subtle"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Delegation is what an instance of a function has of the rights of whoever deployed it: to produce and to consume,
// in some namespaces. So even a super user's function administers nothing.
type Delegation struct {
	// Function is its full name.
	Function   string
	Namespaces []names.Namespace
	// ByGuest says that it was deployed with the directory's token, which has no role.
	ByGuest bool
}

func (d *Delegation) check(rule Rule, what Resource) error {
	for _, demand := range rule.demands() {
		isAboutMessages := slices.Contains([]circle{producers, consumers, producersAndConsumers}, demand.circle)
		if demand.circle == everyone || isAboutMessages && slices.Contains(d.Namespaces, what.Namespace) {
			continue
		}
		return api.Refuse(http.StatusForbidden, "The function %s may only produce and consume, "+
			"in its own namespace and in those of the topics that its config names", d.Function)
	}
	return nil
}

// ManageFunctions lets in a tenant's admins, and the roles that a namespace grants the action functions.
func ManageFunctions() Rule {
	return demand{
		circle:      functionManagers,
		onNamespace: true,
		hidesTenant: true,
		status:      http.StatusUnauthorized,
		reason:      "Client is not authorized to perform operation",
	}
}

// IsGuestToken reports whether a client knows the directory's token, and so can read and write all
// that the broker can.
func (g *Guard) IsGuestToken(token string) bool {
	return g.GuestToken != "" && subtle.ConstantTimeCompare([]byte(token), []byte(g.GuestToken)) == 1
}

// CheckUpload decides whether a client that has passed ManageFunctions may have code run as the broker's user.
// Where nobody is authorized, reaching the port is not enough, unless the user has said that it is.
func (g *Guard) CheckUpload(who Identity, proof string) error {
	s := g.Directory.Settings()
	isAuthorized := s.Authorization && who.Role != ""
	if isAuthorized || who.IsGuest || g.IsGuestToken(proof) || s.FunctionsOpen {
		return nil
	}
	return api.Refuse(http.StatusForbidden, "A function is code that runs as the broker's user, so this broker takes "+
		"one only from pulsar-admin in its own home. To take one from whoever can reach it, "+
		"set functionsWorkerEnabled=true; or turn authorization on")
}
