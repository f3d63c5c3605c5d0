package client

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// keyReader answers with one key, whatever name is asked for.
type keyReader []byte

func (k keyReader) PublicKey(name string, metadata map[string]string) (*crypto.EncryptionKeyInfo, error) {
	return crypto.NewEncryptionKeyInfo(name, k, metadata), nil
}

func (k keyReader) PrivateKey(name string, metadata map[string]string) (*crypto.EncryptionKeyInfo, error) {
	return k.PublicKey(name, metadata)
}

// encryption returns nil if neither flag is given. Pulsar's tool sends in the clear when one is missing.
func encryption(name, location string) (*pulsar.ProducerEncryptionInfo, error) {
	if name == "" && location == "" {
		return nil, nil
	}
	if name == "" || location == "" {
		return nil, errors.New("encryption needs both --encryption-key-name and --encryption-key-value")
	}
	key, err := readRSAKey(location, "public", x509.ParsePKCS1PublicKey, x509.ParsePKIXPublicKey)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	return &pulsar.ProducerEncryptionInfo{Keys: []string{name}, KeyReader: keyReader(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))}, nil
}

// decryption is needed even without a key: the library would otherwise pass cipher text off as a payload.
func decryption(location, onFailure string) (*pulsar.MessageDecryptionInfo, error) {
	info := &pulsar.MessageDecryptionInfo{ConsumerCryptoFailureAction: map[string]int{
		"FAIL": crypto.ConsumerCryptoFailureActionFail, "DISCARD": crypto.ConsumerCryptoFailureActionDiscard, "CONSUME": crypto.ConsumerCryptoFailureActionConsume,
	}[onFailure]}
	if location == "" {
		return info, nil
	}
	key, err := readRSAKey(location, "private", x509.ParsePKCS1PrivateKey, x509.ParsePKCS8PrivateKey)
	if err != nil {
		return nil, err
	}
	info.KeyReader = keyReader(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	return info, nil
}

// readRSAKey takes RSA's own form, or the one for any kind of key.
func readRSAKey[K any](location, half string, parseRSA func([]byte) (*K, error), parseAny func([]byte) (any, error)) (*K, error) {
	der, err := readKey(location)
	if err != nil {
		return nil, err
	}
	key, err := parseRSA(der)
	if err != nil {
		parsed, _ := parseAny(der) // What is no key at all is no RSA key either.
		key, _ = parsed.(*K)
	}
	if key == nil {
		return nil, fmt.Errorf("--encryption-key-value is not a %s RSA key, the one kind that pulsar-client-go has", half)
	}
	return key, nil
}

// undecrypted hands encrypted messages over as they are.
func undecrypted() *pulsar.MessageDecryptionInfo {
	return &pulsar.MessageDecryptionInfo{ConsumerCryptoFailureAction: crypto.ConsumerCryptoFailureActionConsume}
}

// readKey never quotes a location that may be the key itself.
func readKey(location string) (der []byte, err error) {
	text := []byte(location)
	if !strings.HasPrefix(location, "-----BEGIN") {
		if text, err = source.Read(location); err != nil {
			return nil, fmt.Errorf("read --encryption-key-value: %w", err)
		}
	}
	block, _ := pem.Decode(source.Text(text))
	if block == nil {
		return nil, errors.New("--encryption-key-value holds no key in PEM form")
	}
	return block.Bytes, nil
}
