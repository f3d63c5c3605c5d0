package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// newEncryptor returns nil if neither flag is given. Pulsar's tool sends in the clear when one is missing.
func newEncryptor(name, location string) (*messaging.Encryptor, error) {
	if name == "" && location == "" {
		return nil, nil
	}
	if name == "" || location == "" {
		return nil, errors.New("encryption needs both --encryption-key-name and --encryption-key-value")
	}
	return loadKey(
		location,
		func(text []byte) (*messaging.Encryptor, error) { return messaging.NewEncryptor(name, text) },
	)
}

// newDecryptor returns nil if there is no key.
func newDecryptor(location string) (*messaging.Decryptor, error) {
	if location == "" {
		return nil, nil
	}
	return loadKey(location, messaging.NewDecryptor)
}

// loadKey never quotes a location, which may be the key itself.
func loadKey[K any](location string, parse func([]byte) (*K, error)) (key *K, err error) {
	text := []byte(location)
	if !strings.HasPrefix(location, "-----BEGIN") {
		text, err = source.Read(location)
		if err != nil {
			return nil, fmt.Errorf("read --encryption-key-value: %w", err)
		}
	}
	key, err = parse(source.Text(text))
	if err != nil {
		return nil, fmt.Errorf("--encryption-key-value: %w", err)
	}
	return key, nil
}
