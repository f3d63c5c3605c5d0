// Package source reads a key or a list of passwords from where a setting or a flag says that it is.
package source

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// Read takes a data: URL, a file: URL, a path, or else base64 text.
// An error never quotes what may be the secret itself.
func Read(where string) ([]byte, error) {
	if rest, ok := strings.CutPrefix(where, "data:"); ok {
		return readData(rest)
	}
	if userpath.Check(Path(where)) != nil {
		return nil, errors.New("it starts with a ~ that no shell has expanded: write the full path")
	}
	data, err := os.ReadFile(Path(where))
	if err == nil || strings.HasPrefix(where, "file:") || errors.Is(err, fs.ErrPermission) {
		return data, err
	}
	// A mistyped path may be valid base64, and would then be a key that can be guessed.
	// Random bytes seldom look like one.
	if decoded, err := decodeBase64(where); err == nil && !isInExistingDirectory(where) {
		return decoded, nil
	}
	return nil, errors.New("it is not a readable file, a data: or file: URL, or base64 text")
}

// Text takes away what an editor or a shell on Windows adds: UTF-16, CRs, and byte-order marks,
// those of joined files too.
// What is not text, such as a key in DER, stays as it is.
func Text(data []byte) []byte {
	text, err := conffile.Text(data)
	if err != nil {
		return data
	}
	return []byte(strings.ReplaceAll(text, "\uFEFF", ""))
}

// ReadText is Read for what is not a string of random bytes.
func ReadText(where string) ([]byte, error) {
	data, err := Read(where)
	return Text(data), err
}

// ReadTextFile is ReadText for a setting that takes only a path.
func ReadTextFile(path string) ([]byte, error) {
	if err := userpath.Check(path); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	return Text(data), err
}

func isInExistingDirectory(path string) bool {
	first, _, isNested := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if strings.HasPrefix(path, "/") {
		first = "/" + first
	}
	info, err := os.Stat(first)
	return isNested && first != "/" && err == nil && info.IsDir()
}

func readData(rest string) ([]byte, error) {
	kind, text, ok := strings.Cut(rest, ",")
	switch {
	case !ok:
		return nil, errors.New("a data: URL needs a comma before its data")
	case strings.HasSuffix(kind, ";base64"):
		return decodeBase64(text)
	}
	if unescaped, err := url.PathUnescape(text); err == nil {
		text = unescaped
	}
	return []byte(text), nil
}

func decodeBase64(text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil {
		return nil, fmt.Errorf("its base64 text is malformed: %w", err)
	}
	return data, nil
}

// Path returns the path in a file: URL, and anything else as it is.
func Path(where string) string {
	address, err := url.Parse(filepath.ToSlash(strings.TrimSpace(where))) // On Windows, people write file://C:\keys.
	if err != nil || address.Scheme != "file" {
		return where
	}
	path := cmp.Or(address.Opaque, address.Host+address.Path)
	if runtime.GOOS == "windows" && strings.Index(path, ":") == 2 {
		return path[1:] // As in file:///C:/keys.
	}
	return path
}

// IsExposed reports whether that is a file which every user of the machine may read.
func IsExposed(where string) bool {
	info, err := os.Stat(Path(where))
	return err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o004 != 0
}
