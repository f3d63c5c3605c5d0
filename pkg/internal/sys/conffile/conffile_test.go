package conffile_test

import (
	"bytes"
	"encoding/json"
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
	for content, want := range map[string]string{"a=1\nb=\\uZZZZ\n": "line 2", "a\x00=\x001\x00": "NUL"} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), "my.conf") ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

// The file has what Java read in each text. compat/generated/PropertiesCases.java writes it.
func TestRandomTextsReadAsInJava(t *testing.T) {
	recorded, err := os.ReadFile("testdata/java.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(recorded) {
		var java struct {
			Text   string
			Values map[string]any // It is nil if Java refused the text.
		}
		if err := json.Unmarshal(line, &java); err != nil {
			t.Fatal(err)
		}
		got := map[string]any{}
		err := conffile.Codec{}.Decode([]byte(java.Text), got)
		// The empty key is no setting. Java also makes one of a backslash that stands alone at the end.
		delete(got, "")
		delete(java.Values, "")
		if (err != nil) != (java.Values == nil) || !maps.Equal(got, java.Values) {
			t.Errorf("%q: got %q, %v; Java reads %q", java.Text, got, err, java.Values)
		}
	}
}

func TestAFileThatIsNotUTF8IsLatin1(t *testing.T) {
	if got, err := read(t, "place=caf\xe9"); got["place"] != "café" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAValueKeepsItsEscapesAndStaysInItsEntry(t *testing.T) {
	for text, want := range map[string]string{
		`.*@EXAMPLE\\.COM`: `.*@EXAMPLE\.COM`,
		"one,\\\n  two":    "one,two",
		"{\nother=1}":      "{\nother=1}",
		`last\`:            "last",
	} {
		written, reads, err := conffile.AsValue(text)
		got, _ := read(t, "key="+written+"\nnext=1\n")
		if err != nil || reads != want || !maps.Equal(got, map[string]string{"key": want, "next": "1"}) {
			t.Errorf("%q was written as %q, and read as %q and %q, %v", text, written, reads, got, err)
		}
	}
}
