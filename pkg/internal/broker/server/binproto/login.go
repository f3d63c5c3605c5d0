package binproto

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// loginPatience bounds one step of a provider, which may ask another service.
const loginPatience = 30 * time.Second

// login is how a connection proves its role.
type login struct {
	// hello is the CONNECT, and step takes the next credentials.
	hello *pb.CommandConnect
	step  auth.Step
	// client never changes once the connection is let in. Only the time for which its proof lasts does.
	client auth.Identity

	mu      sync.Mutex
	expires time.Time
}

// logIn takes every command until the client is let in, and its renewed credentials from then on.
func (c *conn) logIn(command *pb.BaseCommand) error {
	var given auth.Credentials
	switch kind := command.GetType(); {
	case kind == pb.BaseCommand_CONNECT && c.login.hello == nil:
		c.login.hello, given.Data = command.Connect, string(command.Connect.GetAuthData())
		c.login.step = c.Guard.Begin(command.Connect.GetAuthMethodName())
	case kind == pb.BaseCommand_AUTH_RESPONSE && c.login.hello != nil:
		given.Data = string(command.AuthResponse.GetResponse().GetAuthData())
	default:
		return outOfTurn(kind)
	}
	if secure, ok := c.socket.(*tls.Conn); ok {
		given.Certificates = secure.ConnectionState().PeerCertificates
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginPatience)
	defer cancel()
	who, challenge, err := c.login.step(ctx, given)
	if challenge != nil {
		c.challenge(challenge)
		return nil
	}
	before := c.login.client
	isOtherKind := who.IsGuest != before.IsGuest || (who.Function == nil) != (before.Function == nil)
	if err == nil && c.isConnected && (who.Role != before.Role || isOtherKind) {
		err = errors.New("the renewed credentials are those of another role")
	}
	if err != nil {
		c.Engine.Clients.Refused.Add(1)
		c.reply(noRequest, refusal.New(pb.ServerError_AuthenticationError, "Failed to authenticate"))
		return fmt.Errorf("%w: the client was not authenticated: %w", errViolation, err)
	}
	c.login.mu.Lock()
	c.login.expires = who.Expires
	c.login.mu.Unlock()
	if c.isConnected {
		return nil
	}
	return c.admit(who)
}

// isFailedHandshake is false for a client that only looked whether the port is open.
func (c *conn) isFailedHandshake(err error) bool {
	secure, ok := c.socket.(*tls.Conn)
	return ok && !errors.Is(err, io.EOF) && !secure.ConnectionState().HandshakeComplete
}

func (c *conn) admit(who auth.Identity) error {
	// A proxy's role is not its client's, and no role is trusted to speak for another.
	if c.Engine.Settings().Authorization &&
		(c.login.hello.GetOriginalPrincipal() != "" || c.login.hello.ProxyVersion != nil) {
		c.reply(noRequest, refusal.New(pb.ServerError_AuthorizationError, "Invalid roles."))
		return fmt.Errorf("%w: the client is a proxy, and the broker has no proxyRoles", errViolation)
	}
	c.login.client = who
	c.Engine.Clients.Admitted.Add(1)
	c.connect(c.login.hello)
	if who.Method != "" && !who.IsGuest {
		c.workers.Go(c.watchExpiry)
	}
	return nil
}

func (c *conn) challenge(data []byte) {
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_AUTH_CHALLENGE.Enum(), AuthChallenge: &pb.CommandAuthChallenge{
		ServerVersion: new("Pulsar Server" + version.Full()), ProtocolVersion: new(c.login.hello.GetProtocolVersion()),
		Challenge: &pb.AuthData{AuthMethodName: c.login.hello.AuthMethodName, AuthData: data},
	}})
}

// watchExpiry asks for new credentials once the old ones have expired,
// and closes the connection if none have come by the next look.
func (c *conn) watchExpiry() {
	ticker := time.NewTicker(time.Duration(c.Engine.Settings().RefreshSeconds) * time.Second)
	defer ticker.Stop()
	for askedAbout := (time.Time{}); ; {
		select {
		case <-c.ending:
			return
		case <-ticker.C:
		}
		c.login.mu.Lock()
		expires := c.login.expires
		c.login.mu.Unlock()
		switch {
		case expires.IsZero() || time.Now().Before(expires):
		case expires.Equal(askedAbout) || !c.login.hello.GetFeatureFlags().GetSupportsAuthRefresh():
			c.Logger.Info("closed a connection whose credentials have expired",
				"client", c.Address(), "role", c.login.client.Role)
			_ = c.socket.Close() // That ends the reader.
			return
		default:
			askedAbout = expires
			c.challenge([]byte("PulsarAuthRefresh"))
		}
	}
}

// authorize refuses with "Client is not authorized to " and the deed, whether or not the tenant exists.
func (c *conn) authorize(rule auth.Rule, what auth.Resource, deed string) error {
	err := c.Guard.Check(c.login.client, rule, what)
	if api.StatusOf(err) == 0 {
		return err
	}
	c.Logger.Info("a client was not authorized", "client", c.Address(), "role", c.login.client.Role, "cause", err)
	refused := &refusal.Error{Code: pb.ServerError_AuthorizationError, Message: "Client is not authorized to " + deed}
	if _, ok := errors.AsType[auth.PrefixError](err); ok {
		refused.Message = err.Error()
	}
	return refused
}

// authorizedTopic parses a name, and checks that the client may do that with the topic.
func (c *conn) authorizedTopic(name string, rule auth.Rule, deed string) (names.Topic, error) {
	topic, err := names.ParseTopic(name)
	if err != nil {
		return topic, err
	}
	return topic, c.authorize(rule, auth.OnTopic(topic, ""), deed)
}

// producerPermit covers the subscription that the producer would create, too.
func (c *conn) producerPermit(name names.Topic, initialSubscription string) topic.Permit {
	rule := auth.All{auth.Produce}
	if initialSubscription != "" {
		rule = append(rule, auth.Subscribe)
	}
	return func() error { return c.authorize(rule, auth.OnTopic(name, initialSubscription), "Produce") }
}

func (c *conn) consumerPermit(name names.Topic, subscription string) topic.Permit {
	return func() error { return c.authorize(auth.Consume, auth.OnTopic(name, subscription), "subscribe") }
}

func outOfTurn(kind pb.BaseCommand_Type) error {
	return fmt.Errorf("%w: %s, where CONNECT must come first and once", errViolation, kind)
}
