// Package auth answers two questions for every server: who is this client, and may it do that?
//
// A server gets an Identity from Guard.Begin on a connection, or from Guard.AuthenticateHTTP on a request,
// and passes it to Guard.Check with the Rule of what was asked.
//
// Invariants:
//   - It fails closed: a nil Rule, the zero Identity and an empty role get nothing from a broker that authorizes.
//   - Check asks the directory each time, so nothing that was revoked lives on.
//   - No error quotes a credential.
//
// The ways to prove an identity are in package providers, which only the programs that listen for strangers link.
package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// The methods, by the names that they have in Pulsar's protocols.
const (
	MethodNone   = "none"
	MethodToken  = "token"
	MethodBasic  = "basic"
	MethodTLS    = "tls"
	MethodAthenz = "athenz"
	MethodSASL   = "sasl"
)

// Identity is who a client is.
type Identity struct {
	Role string
	// Method is how it proved that. It is empty if it proved nothing.
	Method string
	// Expires is zero if the proof lasts.
	Expires time.Time
	// IsGuest marks a command that shares the broker's directory, and so is a super user.
	IsGuest bool
	// Function is set for an instance of a function, whose Role is that of whoever deployed it.
	Function *Delegation
}

// Credentials are what a client shows.
type Credentials struct {
	Method string
	// Data is a token, or user:password, or a step of a negotiation.
	Data string
	// Certificates is the chain from the TLS handshake, which need not have been verified.
	Certificates []*x509.Certificate
}

// Step checks credentials. If it needs more, it returns a challenge that is not nil,
// and is called again with the answer.
type Step func(ctx context.Context, given Credentials) (who Identity, challenge []byte, err error)

// Provider is one way to prove an identity.
type Provider struct {
	// Method is empty if the provider is asked about every method.
	Method string
	// Verify serves a method of one step, and Negotiate starts one of several.
	Verify    func(context.Context, Credentials) (Identity, error)
	Negotiate func() Step
	// VerifyHTTP is set if the method has headers of its own. It returns ErrAnswered if it has written the response.
	VerifyHTTP func(http.ResponseWriter, *http.Request) (Identity, error)
}

// Directory is where the guard reads settings, tenants and grants.
type Directory interface {
	Settings() *settings.Broker
	Tenant(name string) (api.Tenant, error)
	Access(names.Namespace, names.Topic) (policy.Access, error)
}

// Guard is a broker's doorkeeper. It is never changed once it is shared.
type Guard struct {
	Directory Directory
	Providers []Provider
	// GuestToken is that of the data directory. With GuestsOnly, nobody else is let in but functions.
	GuestToken string
	GuestsOnly bool
	// Instance says whose token it is, if it is that of a function's instances. It may be nil.
	Instance func(token string) (Identity, bool)
}

var (
	//nolint:staticcheck // It is a reason.
	errNotAGuest     = errors.New("An in-process broker serves only the commands that share its directory")
	errNoCredentials = errors.New("it gave no credentials of a kind that the broker takes")
)

// Begin starts to authenticate a connection. Its first step is given what came with CONNECT.
func (g *Guard) Begin(method string) Step {
	providers := g.providersOf(method)
	var negotiation Step
	if len(providers) > 0 && providers[0].Negotiate != nil {
		negotiation = providers[0].Negotiate()
	}
	return func(ctx context.Context, given Credentials) (who Identity, challenge []byte, err error) {
		given.Method = method
		if who, isSettled, err := g.withoutProviders(given.Data); isSettled {
			return who, nil, err
		}
		switch {
		case len(providers) == 0:
			who, err = g.anonymous()
		case negotiation == nil:
			who, err = verify(ctx, providers, given)
		default:
			who, challenge, err = negotiation(ctx, given)
			if challenge == nil {
				who, err = proven(who, method, err)
			}
		}
		return who, challenge, err
	}
}

// withoutProviders settles who the directory's guests are, and who everyone is where nobody is authenticated.
func (g *Guard) withoutProviders(token string) (who Identity, isSettled bool, err error) {
	if g.Instance != nil && token != "" {
		if who, isInstance := g.Instance(token); isInstance {
			return who, true, nil
		}
	}
	switch {
	case g.IsGuestToken(token):
		return Identity{Method: MethodToken, IsGuest: true}, true, nil
	case g.GuestsOnly:
		return Identity{}, true, errNotAGuest
	}
	return Identity{}, !g.Directory.Settings().Authentication, nil
}

func (g *Guard) providersOf(method string) []Provider {
	return slices.DeleteFunc(slices.Clone(g.Providers), func(p Provider) bool {
		return method == "" || method == MethodNone || p.Method != "" && p.Method != method
	})
}

func (g *Guard) anonymous() (Identity, error) {
	if role := g.Directory.Settings().AnonymousRole; role != "" {
		return Identity{Role: role}, nil
	}
	return Identity{}, errNoCredentials
}

// verify takes the word of the first provider that accepts the credentials.
func verify(ctx context.Context, providers []Provider, given Credentials) (Identity, error) {
	failure := errNoCredentials
	for i, provider := range providers {
		who, err := provider.Verify(ctx, given)
		who, err = proven(who, given.Method, err)
		if err == nil {
			return who, nil
		} else if i > 0 {
			err = fmt.Errorf("%w; %w", failure, err)
		}
		failure = err
	}
	return Identity{}, failure
}

func proven(who Identity, method string, err error) (Identity, error) {
	if err == nil && who.Role == "" {
		err = errors.New("the credentials name no role")
	}
	if err != nil {
		return Identity{}, err
	}
	return Identity{Role: who.Role, Method: method, Expires: who.Expires}, nil
}
