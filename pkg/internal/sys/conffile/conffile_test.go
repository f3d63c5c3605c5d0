package conffile_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

func read(t *testing.T, content string) (map[string]string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return conffile.Read(path)
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "a=1\n# comment\n! another\n  b : two\\\n   words  \nrôle ${a}\n"
	want := map[string]string{"a": "1", "b": "twowords", "rôle": "${a}"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "a byte-order mark": "\uFEFF" + clean,
		"no final newline": strings.TrimSpace(clean), "UTF-16": utf16,
	} {
		if got, err := read(t, content); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAMalformedFileIsNamedWithItsLine(t *testing.T) {
	for content, want := range map[string]string{"a=1\nb=\\uZZZZ\n": "Line 2", "a=1\n=value\n": "Line 2", "a\x00=\x001\x00": "NUL"} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), "my.conf") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
