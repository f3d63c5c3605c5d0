package login

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// WithAbsolutePaths makes a plugin's parameters work from any directory. It leaves alone all that is not a relative path to a file.
func WithAbsolutePaths(params string) string {
	if strings.HasPrefix(params, "file:") {
		return absolute(params)
	}
	pairs, isChanged := parseParams(params), false
	for key := range strings.FieldsSeq("tlsCertFile tlsKeyFile privateKey privateKeyPath trustCertsFilePath x509CertChain caCert") {
		if path := absolute(pairs[key]); path != pairs[key] {
			pairs[key], isChanged = path, true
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
