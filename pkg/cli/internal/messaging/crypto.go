package messaging

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Pulsar's clients encrypt a payload with AES-GCM, under a data key that they encrypt for each reader:
// with RSA-OAEP and SHA-1, or with ECIES.
const (
	dataKeySize = 32
	// entriesPerDataKey is far below the 2^32 random nonces that GCM allows under one key.
	entriesPerDataKey = 1 << 24
	// maxDataKeys bounds the keys that a Decryptor remembers. Each producer has one at a time.
	maxDataKeys = 1000
)

var errNoKey = errors.New("no private key fits")

// Encryptor encrypts for the holder of one private key.
type Encryptor struct {
	name string
	wrap func(dataKey []byte) ([]byte, error)

	cipher cipher.AEAD
	keys   []wire.EncryptedKey
	used   int
}

// NewEncryptor takes a public RSA or elliptic-curve key in PEM form, and the name by which readers know it.
func NewEncryptor(name string, text []byte) (*Encryptor, error) {
	der, err := keyIn(text)
	if err != nil {
		return nil, err
	}
	if key := parseRSA(der, x509.ParsePKCS1PublicKey, x509.ParsePKIXPublicKey); key != nil {
		return &Encryptor{name: name, wrap: func(dataKey []byte) ([]byte, error) {
			return rsa.EncryptOAEP(sha1.New(), rand.Reader, key, dataKey, nil)
		}}, nil
	}
	if key := parseCurvePublicKey(der); key != nil {
		return &Encryptor{
			name: name,
			wrap: func(dataKey []byte) ([]byte, error) { return eciesEncrypt(key, dataKey) },
		}, nil
	}
	return nil, errors.New("it is not a public key for RSA, P-256, P-384 or P-521")
}

// keyIn passes over the parameters that openssl writes before an elliptic-curve key.
func keyIn(text []byte) (der []byte, err error) {
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return nil, errors.New("it holds no key in PEM form")
		}
		if block.Type != "EC PARAMETERS" {
			return block.Bytes, nil
		}
		text = rest
	}
}

// parseRSA takes RSA's own form, or the one for any kind of key. It returns nil for anything else.
func parseRSA[K any](der []byte, parseOwn func([]byte) (*K, error), parseAny func([]byte) (any, error)) *K {
	if key, err := parseOwn(der); err == nil {
		return key
	}
	parsed, _ := parseAny(der) // What is no key at all is no RSA key either.
	key, _ := parsed.(*K)
	return key
}

func newGCM(dataKey []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func (e *Encryptor) encrypt(payload []byte) (*wire.Encryption, []byte, error) {
	if e.used%entriesPerDataKey == 0 {
		if err := e.renew(); err != nil {
			return nil, nil, fmt.Errorf("encrypt a data key: %w", err)
		}
	}
	e.used++
	nonce := randomBytes(e.cipher.NonceSize())
	return &wire.Encryption{Keys: e.keys, Param: nonce}, e.cipher.Seal(nil, nonce, payload, nil), nil
}

func (e *Encryptor) renew() error {
	dataKey := randomBytes(dataKeySize)
	wrapped, err := e.wrap(dataKey)
	if err != nil {
		return err
	}
	e.keys = []wire.EncryptedKey{{Name: e.name, Value: wrapped}}
	e.cipher, err = newGCM(dataKey)
	return err
}

// Decryptor tries its one key on each of a message's, whatever they are named.
type Decryptor struct {
	unwrap func(wrapped []byte) ([]byte, error)
	// ciphers are by the encrypted data key. One that is not for this reader has nil.
	ciphers map[string]cipher.AEAD
}

// NewDecryptor takes a private RSA or elliptic-curve key in PEM form.
func NewDecryptor(text []byte) (*Decryptor, error) {
	der, err := keyIn(text)
	if err != nil {
		return nil, err
	}
	d := &Decryptor{ciphers: map[string]cipher.AEAD{}}
	if key := parseRSA(der, x509.ParsePKCS1PrivateKey, x509.ParsePKCS8PrivateKey); key != nil {
		d.unwrap = func(wrapped []byte) ([]byte, error) { return rsa.DecryptOAEP(sha1.New(), nil, key, wrapped, nil) }
		return d, nil
	}
	if key := parseCurvePrivateKey(der); key != nil {
		d.unwrap = func(wrapped []byte) ([]byte, error) { return eciesDecrypt(key, wrapped) }
		return d, nil
	}
	return nil, errors.New("it is not a private key for RSA, P-256, P-384 or P-521")
}

// decrypt may be called on nil, which has no key.
func (d *Decryptor) decrypt(encryption *wire.Encryption, payload []byte) ([]byte, error) {
	if d == nil {
		return nil, errNoKey
	}
	for _, key := range encryption.Keys {
		gcm := d.cipherFor(key.Value)
		if gcm != nil && len(encryption.Param) == gcm.NonceSize() {
			return gcm.Open(nil, encryption.Param, payload, nil)
		}
	}
	return nil, errNoKey
}

func (d *Decryptor) cipherFor(wrapped []byte) cipher.AEAD {
	gcm, ok := d.ciphers[string(wrapped)]
	if ok {
		return gcm
	}
	if dataKey, err := d.unwrap(wrapped); err == nil {
		gcm, _ = newGCM(dataKey) // A key of another size is not for this reader either.
	}
	if len(d.ciphers) >= maxDataKeys {
		clear(d.ciphers)
	}
	d.ciphers[string(wrapped)] = gcm
	return gcm
}
