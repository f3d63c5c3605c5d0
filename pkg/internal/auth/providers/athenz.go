package providers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/athenz"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Athenz's own limits: how far its clock may be ahead, and how long a token may last.
const (
	athenzSkew    = 30 * time.Second
	athenzLongest = 30 * 24 * time.Hour
)

func loadAthenz(s settings.Security) (auth.Provider, error) {
	if len(s.AthenzDomains) == 0 || s.AthenzConf == "" {
		return auth.Provider{}, errors.New(
			"AuthenticationProviderAthenz needs the settings athenzDomainNames and athenzConfFilePath",
		)
	}
	var keys athenz.Keys
	conf, err := source.ReadTextFile(s.AthenzConf)
	if err == nil {
		keys, err = athenz.ParseKeys(conf)
	}
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting athenzConfFilePath: %w", err)
	}
	return auth.Provider{
		Method: auth.MethodAthenz,
		Verify: func(_ context.Context, given auth.Credentials) (auth.Identity, error) {
			return verifyRoleToken(given.Data, keys, s.AthenzDomains)
		},
	}, nil
}

// verifyRoleToken takes a token such as v=Z1;d=DOMAIN;r=ROLES;p=PRINCIPAL;t=ISSUED;e=EXPIRES;k=KEY;s=SIGNATURE.
func verifyRoleToken(token string, keys athenz.Keys, domains []string) (auth.Identity, error) {
	fields, err := keys.Verify(token)
	at := fields.Time
	latest := time.Now().Add(athenzSkew)
	switch {
	case err != nil:
		return auth.Identity{}, err
	case fields["r"] == "" || !slices.Contains(domains, fields["d"]):
		return auth.Identity{}, errors.New("the role token has no role in any of athenzDomainNames")
	case at("e").Before(time.Now()):
		return auth.Identity{}, errors.New("the role token has expired")
	case at("t").After(latest) || at("e").After(latest.Add(athenzLongest)):
		return auth.Identity{}, errors.New("the role token was issued in the future, or lasts for more than 30 days")
	}
	return auth.Identity{Role: fields["p"], Expires: at("e")}, nil
}
