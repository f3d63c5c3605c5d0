package providers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/AthenZ/athenz/libs/go/zmssvctoken"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/settings"
)

// Athenz's own limits: how far its clock may be ahead, and how long a token may last.
const (
	athenzSkew    = 30 * time.Second
	athenzLongest = 30 * 24 * time.Hour
)

func loadAthenz(s settings.Security) (auth.Provider, error) {
	if len(s.AthenzDomains) == 0 || s.AthenzConf == "" {
		return auth.Provider{}, errors.New("AuthenticationProviderAthenz needs the settings athenzDomainNames and athenzConfFilePath")
	}
	keys, err := readAthenzKeys(s.AthenzConf)
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting athenzConfFilePath: %w", err)
	}
	return auth.Provider{Method: auth.MethodAthenz, Verify: func(_ context.Context, given auth.Credentials) (auth.Identity, error) {
		return verifyRoleToken(given.Data, keys, s.AthenzDomains)
	}}, nil
}

// readAthenzKeys returns the token service's keys in an athenz.conf, by id.
func readAthenzKeys(path string) (map[string]zmssvctoken.Verifier, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var conf struct {
		Keys []struct{ ID, Key string } `json:"ztsPublicKeys"`
	}
	if err := json.Unmarshal(data, &conf); err != nil || len(conf.Keys) == 0 {
		return nil, fmt.Errorf("%s is not JSON with a list ztsPublicKeys", path)
	}
	keys := map[string]zmssvctoken.Verifier{}
	for _, key := range conf.Keys {
		pem, err := new(zmssvctoken.YBase64).DecodeString(key.Key)
		if err == nil {
			keys[key.ID], err = zmssvctoken.NewVerifier(pem)
		}
		if err != nil {
			return nil, fmt.Errorf("the key %q in %s: %w", key.ID, path, err)
		}
	}
	return keys, nil
}

// verifyRoleToken takes a token such as v=Z1;d=DOMAIN;r=ROLES;p=PRINCIPAL;t=ISSUED;e=EXPIRES;k=KEY;s=SIGNATURE.
func verifyRoleToken(token string, keys map[string]zmssvctoken.Verifier, domains []string) (auth.Identity, error) {
	signed, signature, _ := strings.Cut(token, ";s=")
	fields := map[string]string{}
	for field := range strings.SplitSeq(signed, ";") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	at := func(name string) time.Time {
		unix, _ := strconv.ParseUint(fields[name], 10, 40) // A malformed time is out of range.
		return time.Unix(int64(unix), 0)
	}
	key, latest := keys[fields["k"]], time.Now().Add(athenzSkew)
	switch {
	case key == nil || key.Verify(signed, signature) != nil:
		return auth.Identity{}, errors.New("the role token is not signed by a key of the token service")
	case fields["r"] == "" || !slices.Contains(domains, fields["d"]):
		return auth.Identity{}, errors.New("the role token has no role in any of athenzDomainNames")
	case at("e").Before(time.Now()):
		return auth.Identity{}, errors.New("the role token has expired")
	case at("t").After(latest) || at("e").After(latest.Add(athenzLongest)):
		return auth.Identity{}, errors.New("the role token was issued in the future, or lasts for more than 30 days")
	}
	return auth.Identity{Role: fields["p"], Expires: at("e")}, nil
}
