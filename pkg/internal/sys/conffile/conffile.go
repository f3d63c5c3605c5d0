// Package conffile reads Pulsar's .conf files, which are Java properties.
package conffile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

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

// Decoding is for text that is used line by line as it comes.
// It drops a byte-order mark, and decodes the UTF-16 that one announces.
func Decoding(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// parse reads a file that is not UTF-8 as Latin-1, which is how Java reads every one.
func parse(data []byte) (map[string]string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		latin := text
		text = nil
		for _, char := range latin {
			text = utf8.AppendRune(text, rune(char))
		}
	}
	if slices.Contains(text, 0) {
		return nil, errors.New("it holds a NUL byte, so it is not UTF-8 text")
	}
	return parseProperties(lineEnds(string(text)))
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
