package rest

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// DistrustError is a TLS handshake in which one side refused the other. Trying again will not help.
type DistrustError struct{ error }

func (e DistrustError) Unwrap() error { return e.error }

// Distrust returns a DistrustError that says which side it was, or nil for any other cause.
func Distrust(address string, cause error) error {
	// With TLS 1.3, a client learns that its certificate was refused only when it reads the first answer.
	// crypto/tls does not export the type of that error.
	if _, alert, ok := strings.Cut(fmt.Sprint(cause), "remote error: tls: "); ok {
		return DistrustError{
			fmt.Errorf("%s refused the TLS handshake: check the client's certificate, protocols and ciphers (%s)",
				address, alert),
		}
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		return DistrustError{fmt.Errorf("cannot connect to %s: %w", address, failed.Err)}
	}
	if errors.As(cause, new(x509.UnknownAuthorityError)) || errors.As(cause, new(x509.CertificateInvalidError)) {
		return DistrustError{fmt.Errorf("cannot connect to %s: %w", address, cause)}
	}
	return nil
}
