package providers_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// kerberosClient has what a KDC would have given to it. compat/security runs a real KDC, and the Java client.
type kerberosClient struct {
	hello []byte
	key   types.EncryptionKey
}

func keytabOf(password string) *keytab.Keytab {
	keys := keytab.New()
	must(0, keys.AddEntry("broker/localhost", "TEST", password, time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	return keys
}

func newKerberosClient(
	name string,
	service *keytab.Keytab,
	life time.Duration,
	change func(*messages.Ticket),
) kerberosClient {
	own, _ := types.ParseSPNString(name)
	broker, _ := types.ParseSPNString("broker/localhost")
	begin := time.Now().UTC().Add(-2 * time.Hour)
	end := time.Now().UTC().Add(life)
	ticket, key, err := messages.NewTicket(own, "TEST", broker, "TEST", types.NewKrbFlags(), service,
		etypeID.AES256_CTS_HMAC_SHA1_96, 1, begin, begin, end, end)
	must(0, err)
	if change != nil {
		change(&ticket)
	}
	token := must(
		spnego.NewKRB5TokenAPREQ(client.NewWithPassword(name, "TEST", "", config.New()), ticket, key, nil, nil),
	)
	return kerberosClient{must(token.Marshal()), key}
}

// logIn returns the role that the broker gives to a client that asks for that name.
func (k kerberosClient) logIn(url, name string) string {
	step := func(header http.Header, token []byte) http.Header {
		request := must(http.NewRequest(http.MethodGet, url+"/admin/v2/tenants", nil))
		request.Header = header
		request.Close = true
		header.Set("SASL-Type", "Kerberos")
		header.Set("SASL-Token", base64.StdEncoding.EncodeToString(token))
		response, err := http.DefaultClient.Do(request)
		must(0, err)
		return must(response.Header, response.Body.Close())
	}
	var offer gssapi.WrapToken
	first := step(http.Header{"State": {"Init"}}, k.hello)
	if offer.Unmarshal(must(base64.StdEncoding.DecodeString(first.Get("SASL-Token"))), true) != nil {
		return refused
	}
	choice := must(gssapi.NewInitiatorWrapToken(append([]byte{1, 0, 0, 0}, name...), k.key))
	last := step(http.Header{"State": {"ING"}, "Sasl-Server-Id": {first.Get("SASL-Server-ID")}}, must(choice.Marshal()))
	return roleAt(
		url,
		http.Header{"SASL-Type": {"Kerberos"}, "State": {"Done"}, "SaslAuthRoleToken": {last.Get("SaslAuthRoleToken")}},
		nil,
	)
}

func TestKerberosTickets(t *testing.T) {
	keys := keytabOf("right")
	jaas := fmt.Sprintf(`// PulsarBroker { keyTab="old" principal="old"; };
		PulsarClient { Module required keyTab="other" principal="other"; };
		PulsarBroker { com.sun.security.auth.module.Krb5LoginModule required /* } */ useKeyTab=true
			keyTab="%s" principal="broker/localhost@TEST"; };`, filepath.ToSlash(authtest.File(t, string(must(keys.Marshal())))))
	url := start(t,
		provider+"Sasl", "saslJaasConfFilePath="+authtest.File(t, jaas), "saslJaasClientAllowedIds=app/.*").AdminURL()
	good := func() kerberosClient { return newKerberosClient("app/host", keys, time.Hour, nil) }
	used := good()
	if got := used.logIn(url, "app/host@TEST"); got != "app/host@TEST" {
		t.Errorf("got %q", got)
	}
	for name, got := range map[string]string{
		"replayed":        used.logIn(url, ""),
		"another name":    good().logIn(url, "root"),
		"without its key": kerberosClient{good().hello, good().key}.logIn(url, ""),
		"not allowed":     newKerberosClient("my-app/host", keys, time.Hour, nil).logIn(url, ""),
		"expired":         newKerberosClient("app/host", keys, -time.Hour, nil).logIn(url, ""),
		"another KDC":     newKerberosClient("app/host", keytabOf("wrong"), time.Hour, nil).logIn(url, ""),
		"cut short":       newKerberosClient("app/host", keys, time.Hour, func(t *messages.Ticket) { t.EncPart.Cipher = t.EncPart.Cipher[:3] }).logIn(url, ""),
		"not a ticket":    kerberosClient{hello: []byte("root")}.logIn(url, ""),
		"a made-up pass":  roleAt(url, http.Header{"SASL-Type": {"Kerberos"}, "State": {"Done"}, "SaslAuthRoleToken": {authtest.Token("root")}}, nil),
	} {
		if got != refused {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
