package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// The headers that say how a request is authenticated.
const (
	MethodHeader = "X-Pulsar-Auth-Method-Name"
	AthenzHeader = "Athenz-Role-Auth"
	SASLHeader   = "SASL-Type"
)

// ErrAnswered says that the response is written already: the request was a step of a negotiation,
// or became a WebSocket.
var ErrAnswered = errors.New("the request has been answered")

// Failure is a client that was not authenticated. It is told only the Reason, and the log gets the Cause.
type Failure struct {
	Reason string
	Cause  error
}

func (f *Failure) Error() string { return f.Reason }

// AuthenticateHTTP fails with ErrAnswered, a *Failure, or an *api.Error for a web page that must not drive the broker.
func (g *Guard) AuthenticateHTTP(w http.ResponseWriter, r *http.Request) (Identity, error) {
	given := credentialsOf(r)
	who, isSettled, err := g.withoutProviders(given.Data)
	if err != nil {
		return who, &Failure{Reason: err.Error(), Cause: err}
	}
	if !isSettled {
		who, err = g.askProviders(w, r, given)
		if errors.Is(err, ErrAnswered) {
			return who, err
		} else if err != nil {
			return who, &Failure{Reason: unauthorized(given), Cause: err}
		}
	}
	return who, g.CheckBrowser(r, who)
}

// unauthorized starts as the reason that Pulsar's tools print does.
func unauthorized(given Credentials) string {
	if given.Method == "" {
		return "HTTP 401 Unauthorized: Authentication required"
	}
	return "HTTP 401 Unauthorized: Failed to authenticate"
}

func (g *Guard) askProviders(w http.ResponseWriter, r *http.Request, given Credentials) (Identity, error) {
	providers := g.providersOf(given.Method)
	named := r.Header.Get(MethodHeader)
	switch {
	case named == "" && given.Method != MethodSASL && g.Directory.Settings().StrictAuthMethod:
		return Identity{}, fmt.Errorf("strictAuthMethod needs the header %s", MethodHeader)
	case len(providers) > 0 && providers[0].VerifyHTTP != nil:
		who, err := providers[0].VerifyHTTP(w, r)
		return proven(who, given.Method, err)
	case len(providers) > 0:
		return verify(r.Context(), providers, given)
	case named != "" && named != MethodNone:
		return Identity{}, fmt.Errorf("the broker has no provider of the method %.32q", named)
	}
	return g.anonymous()
}

// credentialsOf finds the credentials of the method that the request names.
// If it names none, a header beats a certificate.
func credentialsOf(r *http.Request) Credentials {
	authorization := r.Header.Get("Authorization")
	offers := make([]Credentials, 0, 2)
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		offers = append(offers, Credentials{Method: MethodToken, Data: token})
	} else if user, password, ok := r.BasicAuth(); ok {
		offers = append(offers, Credentials{Method: MethodBasic, Data: user + ":" + password})
	} else if token := r.URL.Query().Get("token"); token != "" && authorization == "" { // A browser's WebSocket can set no header.
		offers = append(offers, Credentials{Method: MethodToken, Data: strings.TrimPrefix(token, "Bearer ")})
	}
	if token := r.Header.Get(AthenzHeader); token != "" {
		offers = append(offers, Credentials{Method: MethodAthenz, Data: token})
	}
	if strings.EqualFold(r.Header.Get(SASLHeader), "Kerberos") {
		offers = append(offers, Credentials{Method: MethodSASL})
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		offers = append(offers, Credentials{Method: MethodTLS, Certificates: r.TLS.PeerCertificates})
	}
	named := r.Header.Get(MethodHeader)
	for _, offer := range offers {
		if offer.Method == cmp.Or(named, offer.Method) {
			return offer
		}
	}
	return Credentials{Method: named, Data: authorization}
}
