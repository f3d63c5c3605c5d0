package settings

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Listeners are further addresses of the broker, by name. A client chooses one, and lookups then answer with it.
type Listeners struct {
	byName map[string]api.Lookup
	// internal is the one for a client that names none.
	internal string
}

// Listeners reads advertisedListeners, which is a list such as
// inside:pulsar://broker:6650,outside:pulsar://localhost:16650.
func (b *Broker) Listeners() (Listeners, error) {
	l := Listeners{byName: map[string]api.Lookup{}, internal: b.InternalListener}
	owners := map[string]string{}
	for entry := range strings.FieldsFuncSeq(b.AdvertisedListeners, func(r rune) bool { return r == ',' }) {
		name, address, _ := strings.Cut(entry, ":")
		name = strings.TrimSpace(name)
		address = strings.TrimSpace(address)
		parsed, err := url.Parse(address)
		if name == "" || err != nil || parsed.Scheme == "" || parsed.Host == "" {
			return l, fmt.Errorf("setting advertisedListeners: %q is not of the form name:pulsar://host:port", entry)
		}
		if owner, isTaken := owners[parsed.Host]; isTaken && owner != name {
			return l, fmt.Errorf("setting advertisedListeners: %s and %s are both at %s", owner, name, parsed.Host)
		}
		owners[parsed.Host] = name
		if err := l.add(name, parsed.Scheme, address); err != nil {
			return l, fmt.Errorf("setting advertisedListeners: %w", err)
		}
	}
	if _, isListed := l.byName[l.internal]; !isListed && len(l.byName) > 0 {
		return l, fmt.Errorf("setting internalListenerName: advertisedListeners has no %s", l.internal)
	}
	return l, nil
}

func (l *Listeners) add(name, scheme, address string) error {
	listener := l.byName[name]
	field := map[string]*string{
		"pulsar":     &listener.BrokerURL,
		"pulsar+ssl": &listener.BrokerURLTLS,
		"http":       &listener.HTTPURL,
		"https":      &listener.HTTPURLTLS,
	}[scheme]
	switch {
	case field == nil:
		return fmt.Errorf("%s has the scheme %s, which is not pulsar, pulsar+ssl, http or https", name, scheme)
	case *field != "":
		return fmt.Errorf("%s has two %s:// addresses", name, scheme)
	}
	*field = address
	l.byName[name] = listener
	if l.internal == "" {
		l.internal = name
	}
	return nil
}

// Lookup answers a client that has named that listener, or none. The broker's own addresses serve where no
// listener has one.
func (l Listeners) Lookup(name string, own api.Lookup) (api.Lookup, error) {
	listener, isListed := l.byName[name]
	if name == "" {
		listener = l.byName[l.internal]
	} else if !isListed {
		return own, api.Invalid("the broker do not have %s listener", name)
	}
	own.BrokerURL = cmp.Or(listener.BrokerURL, own.BrokerURL)
	own.NativeURL = cmp.Or(listener.BrokerURL, own.NativeURL)
	own.BrokerURLTLS = cmp.Or(listener.BrokerURLTLS, own.BrokerURLTLS)
	own.HTTPURL = cmp.Or(listener.HTTPURL, own.HTTPURL)
	own.HTTPURLTLS = cmp.Or(listener.HTTPURLTLS, own.HTTPURLTLS)
	return own, nil
}
