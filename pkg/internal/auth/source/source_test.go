package source_test

import (
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

func TestTextReadsAsACleanFileDoes(t *testing.T) {
	for saved, want := range map[string]string{
		"\uFEFFa\r\n\uFEFFb":        "a\nb", // Two certificates, joined by cat.
		"\xff\xfea\x00\r\x00\n\x00": "a\n",  // PowerShell's >.
		"\x30\x82\x00\r\n":          "\x30\x82\x00\r\n",
	} {
		if got := string(source.Text([]byte(saved))); got != want {
			t.Errorf("%q gave %q, want %q", saved, got, want)
		}
	}
}
