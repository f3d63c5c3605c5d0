package providers

import (
	"context"
	"encoding/asn1"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const (
	kerberosSkew = 5 * time.Minute
	// noSecurityLayer is all that is offered: TLS is what protects a connection.
	noSecurityLayer = 1
	sentByAcceptor  = 1
)

// kerberos is the server's side of SASL's mechanism GSSAPI (RFC 4752). It never talks to the KDC.
type kerberos struct {
	keys      *keytab.Keytab
	principal types.PrincipalName
	allowed   *regexp.Regexp

	mu sync.Mutex
	// seen has the recent authenticators, each of which counts once.
	seen map[string]time.Time
}

func loadSASL(s settings.Security) (auth.Provider, error) {
	if s.JAASConf == "" {
		return auth.Provider{}, errors.New("AuthenticationProviderSasl needs the setting saslJaasConfFilePath")
	}
	allowed, err := regexp.Compile("^(?:" + s.SASLAllowedIDs + ")$")
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting saslJaasClientAllowedIds: %w", err)
	}
	k := &kerberos{allowed: allowed, seen: map[string]time.Time{}}
	if err := k.readJAAS(s.JAASConf, s.JAASSection); err != nil {
		return auth.Provider{}, fmt.Errorf("setting saslJaasConfFilePath: %w", err)
	}
	overHTTP, err := newHTTPNegotiations(k.negotiate)
	return auth.Provider{Method: auth.MethodSASL, Negotiate: k.negotiate, VerifyHTTP: overHTTP.verify}, err
}

// readJAAS finds the keytab and the principal in a section such as: Name { Module required keyTab="..."
// principal="..."; };
func (k *kerberos) readJAAS(path, section string) error {
	data, err := source.ReadTextFile(path)
	if err != nil {
		return err
	}
	text := regexp.MustCompile(`("[^"]*")|//.*|(?s:/\*.*?\*/)`).ReplaceAllString(string(data), "$1")
	options := map[string]string{}
	if found := regexp.MustCompile(`(?:^|[\s;])` + regexp.QuoteMeta(section) + `\s*\{((?:"[^"]*"|[^}"])*)\}`).
		FindStringSubmatch(text); found != nil {
		for _, option := range regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s;]+))`).FindAllStringSubmatch(found[1], -1) {
			options[option[1]] = option[2] + option[3]
		}
	}
	if options["keyTab"] == "" || options["principal"] == "" {
		return fmt.Errorf("%s has no section %s with a keyTab and a principal", path, section)
	}
	data, err = os.ReadFile(options["keyTab"])
	if err != nil {
		return err
	}
	k.keys = keytab.New()
	if k.keys.Unmarshal(data) != nil { // That error would quote the keys.
		return fmt.Errorf("%s is not a keytab", options["keyTab"])
	}
	k.principal, _ = types.ParseSPNString(options["principal"])
	for _, entry := range k.keys.Entries {
		if strings.Join(entry.Principal.Components, "/") == k.principal.PrincipalNameString() {
			return nil
		}
	}
	return fmt.Errorf("%s has no key of %s", options["keyTab"], options["principal"])
}

// negotiate has two steps: the client's ticket is answered with an offer, and the client signs its choice.
func (k *kerberos) negotiate() auth.Step {
	var (
		client string
		key    types.EncryptionKey
		steps  int
	)
	return func(_ context.Context, given auth.Credentials) (who auth.Identity, offer []byte, err error) {
		// The library indexes past the end of a ciphertext that is too short.
		defer func() {
			if recover() != nil {
				who = auth.Identity{}
				offer = nil
				err = errors.New("the Kerberos token is malformed")
			}
		}()
		steps++
		switch {
		case steps == 1:
			client, key, offer, err = k.accept([]byte(given.Data))
			return who, offer, err
		case steps == 2 && client != "":
			return auth.Identity{Role: client}, nil, checkChoice([]byte(given.Data), key, client)
		}
		return who, nil, errors.New("the negotiation is over")
	}
}

func (k *kerberos) accept(token []byte) (client string, key types.EncryptionKey, offer []byte, err error) {
	request, err := parseInitialToken(token)
	if err != nil {
		return "", key, nil, err
	}
	if ok, err := request.Verify(k.keys, kerberosSkew, types.HostAddress{}, &k.principal); !ok {
		return "", key, nil, fmt.Errorf("the ticket is not valid: %w", err)
	}
	ticket := request.Ticket.DecryptedEncPart
	client = ticket.CName.PrincipalNameString() + "@" + ticket.CRealm
	key = ticket.Key
	switch {
	case types.IsFlagSet(&request.APOptions, flags.APOptionMutualRequired):
		return "", key, nil, errors.New("the client wants mutual authentication, which Pulsar's clients do not use")
	case !k.allowed.MatchString(client):
		return "", key, nil, fmt.Errorf("%q does not match saslJaasClientAllowedIds", client)
	case k.isReplayed(string(request.EncryptedAuthenticator.Cipher)):
		return "", key, nil, errors.New("the authenticator has been used before")
	case len(request.Authenticator.SubKey.KeyValue) > 0:
		key = request.Authenticator.SubKey
	}
	offer, err = makeOffer(key, uint64(uint32(request.Authenticator.SeqNumber)))
	return client, key, offer, err
}

// parseInitialToken takes off GSSAPI's framing (RFC 4121, section 4.1).
func parseInitialToken(token []byte) (request messages.APReq, err error) {
	var (
		frame     asn1.RawValue
		mechanism asn1.ObjectIdentifier
	)
	if _, err = asn1.Unmarshal(token, &frame); err == nil {
		token, err = asn1.Unmarshal(frame.Bytes, &mechanism)
	}
	message, isRequest := strings.CutPrefix(string(token), "\x01\x00")
	if err != nil || !isRequest || mechanism.String() != gssapi.OIDKRB5.OID().String() ||
		request.Unmarshal([]byte(message)) != nil {
		return request, errors.New("the client did not start with a Kerberos ticket")
	}
	return request, nil
}

func (k *kerberos) isReplayed(authenticator string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.seen, func(_ string, at time.Time) bool { return time.Since(at) > 2*kerberosSkew })
	_, isSeen := k.seen[authenticator]
	k.seen[authenticator] = time.Now()
	return isSeen
}

func makeOffer(key types.EncryptionKey, sequence uint64) ([]byte, error) {
	kind, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	offer := gssapi.WrapToken{
		Flags:     sentByAcceptor,
		EC:        uint16(kind.GetHMACBitLength() / 8),
		SndSeqNum: sequence,
		Payload:   []byte{noSecurityLayer, 0, 0, 0},
	}
	if err := offer.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, err
	}
	return offer.Marshal()
}

// checkChoice reads a byte for the layer, three for a size, and the name that the client wants to go by.
func checkChoice(token []byte, key types.EncryptionKey, client string) error {
	var choice gssapi.WrapToken
	if err := choice.Unmarshal(token, false); err != nil {
		return err
	}
	if ok, _ := choice.Verify(key, keyusage.GSSAPI_INITIATOR_SEAL); !ok { // That error would quote the right checksum.
		return errors.New("the client's answer is not signed with the session's key")
	}
	if len(choice.Payload) < 4 || choice.Payload[0] != noSecurityLayer {
		return errors.New("the client chose a security layer that was not offered")
	}
	if name := string(choice.Payload[4:]); name != "" && name != client {
		return fmt.Errorf("%q wants to act as %q", client, name)
	}
	return nil
}
