package login

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// pathParams are the plugins' parameters that may name a file.
const pathParams = "tlsCertFile tlsKeyFile privateKey privateKeyPath trustCertsFilePath x509CertChain caCert"

// CheckPaths refuses a plugin's parameters if a path in them starts with a literal ~.
func CheckPaths(params string) error {
	if strings.HasPrefix(params, "file:") || strings.HasPrefix(params, "~/") {
		return userpath.Check(source.Path(params))
	}
	pairs := parseParams(params)
	for key := range strings.FieldsSeq(pathParams) {
		if err := userpath.Check(source.Path(pairs[key])); err != nil {
			return fmt.Errorf("the parameter %s: %w", key, err)
		}
	}
	return nil
}

// WithAbsolutePaths makes a plugin's parameters work from any directory.
// It leaves alone all that is not a relative path to a file.
func WithAbsolutePaths(params string) string {
	if strings.HasPrefix(params, "file:") {
		return absolute(params)
	}
	pairs := parseParams(params)
	isChanged := false
	for key := range strings.FieldsSeq(pathParams) {
		if path := absolute(pairs[key]); path != pairs[key] {
			pairs[key] = path
			isChanged = true
		}
	}
	if !isChanged {
		return params
	}
	text, _ := json.Marshal(pairs) // Any strings can be written.
	return string(text)
}

func absolute(where string) string {
	path := source.Path(where)
	full, err := filepath.Abs(path)
	if _, missing := os.Stat(path); err != nil || missing != nil || filepath.IsAbs(path) {
		return where
	} else if path == where {
		return full
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(full), "/")}).String()
}
