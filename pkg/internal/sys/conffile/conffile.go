// Package conffile reads Pulsar's .conf files, which are Java properties.
package conffile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's values by key.
func Read(path string) (map[string]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	values, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("read settings from %s: %w", path, err)
	}
	return values, nil
}

// Text decodes a file as people save it: with or without a byte-order mark, and with either kind of line end.
func Text(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || slices.Contains(text, 0) {
		return "", errors.New("it is not UTF-8 text")
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// Decoding is for text that is used line by line as it comes. It drops a byte-order mark, and decodes the UTF-16 that one announces.
func Decoding(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func parse(data []byte) (map[string]string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	// The parser ends a continued line at the LF of a CRLF, where Java goes on.
	lines := strings.ReplaceAll(string(text), "\r\n", "\n")
	if strings.ContainsRune(lines, 0) {
		return nil, errors.New("it holds a NUL byte, so it is not UTF-8 text")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(lines))
	if err != nil {
		return nil, err
	}
	values := parsed.Map()
	for key, value := range values {
		values[key] = strings.TrimSpace(value)
	}
	return values, nil
}

// Codec lets viper read the format.
type Codec struct{}

// Decode adds the file's values to the map.
func (Codec) Decode(data []byte, into map[string]any) error {
	values, err := parse(data)
	for key, value := range values {
		into[key] = value
	}
	return err
}

// Encode refuses: these files are the user's.
func (Codec) Encode(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }
