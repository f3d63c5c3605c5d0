package providers

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
)

// The headers of Pulsar's SASL over HTTP, and the values of the first.
const (
	stateHeader       = "State"
	stepHeader        = "SASL-Token"
	negotiationHeader = "SASL-Server-ID"
	passHeader        = "SaslAuthRoleToken"

	stateFirst   = "Init"
	stateMore    = "ING"
	stateDone    = "Done"
	stateExpired = "SaslAuthRoleTokenExpired"
)

const (
	stepPatience = 30 * time.Second
	passLife     = time.Hour
)

// httpNegotiations spreads a negotiation over several requests, and ends it with a pass that later requests carry.
type httpNegotiations struct {
	negotiate func() auth.Step
	// key signs the passes. After a restart they count as expired, and clients negotiate again.
	key tokens.Key

	mu sync.Mutex
	// pending has only the clients that have shown a valid ticket.
	pending map[string]pendingStep
}

type pendingStep struct {
	step  auth.Step
	since time.Time
}

func newHTTPNegotiations(negotiate func() auth.Step) (*httpNegotiations, error) {
	key, err := tokens.SecretKey([]byte(rand.Text() + rand.Text()))
	return &httpNegotiations{negotiate: negotiate, key: key, pending: map[string]pendingStep{}}, err
}

func (n *httpNegotiations) verify(w http.ResponseWriter, r *http.Request) (_ auth.Identity, err error) {
	state := stateDone
	status := http.StatusOK
	if pass := r.Header.Get(passHeader); pass == "" {
		state, err = n.advance(w.Header(), r)
		if err != nil {
			return auth.Identity{}, err
		}
	} else if claims, expires, err := n.key.Verify(pass, 0); err != nil {
		state = stateExpired
	} else if strings.EqualFold(r.Header.Get(stateHeader), stateDone) {
		return auth.Identity{Role: claims.First("sub"), Expires: expires}, nil
	} // Otherwise the client only asks whether its pass still counts.
	if state != stateDone {
		status = http.StatusUnauthorized
	}
	w.Header().Set(auth.SASLHeader, "Kerberos")
	w.Header().Set(stateHeader, state)
	w.WriteHeader(status)
	return auth.Identity{}, auth.ErrAnswered
}

func (n *httpNegotiations) advance(answer http.Header, r *http.Request) (state string, err error) {
	data, err := base64.StdEncoding.DecodeString(r.Header.Get(stepHeader))
	if err != nil {
		return "", errors.New("the header " + stepHeader + " is not base64")
	}
	step := n.take(r.Header.Get(negotiationHeader))
	if step == nil || strings.EqualFold(r.Header.Get(stateHeader), stateFirst) {
		step = n.negotiate()
	}
	who, challenge, err := step(r.Context(), auth.Credentials{Data: string(data)})
	if err != nil {
		return "", err
	}
	if challenge == nil {
		pass, err := n.key.Sign(who.Role, time.Now().Add(passLife), nil)
		answer.Set(passHeader, pass)
		return stateDone, err
	}
	id := rand.Text()
	answer.Set(negotiationHeader, id)
	answer.Set(stepHeader, base64.StdEncoding.EncodeToString(challenge))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending[id] = pendingStep{step, time.Now()}
	return stateMore, nil
}

func (n *httpNegotiations) take(id string) auth.Step {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.pending, func(_ string, p pendingStep) bool { return time.Since(p.since) > stepPatience })
	defer delete(n.pending, id)
	return n.pending[id].step
}
