package home

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheUsersBindAddressBeatsTheImages(t *testing.T) {
	dockerfile, err := os.ReadFile("../../../../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	image := strings.Fields(regexp.MustCompile(`(?m)^ENV .*`).FindString(string(dockerfile)))
	for _, c := range []struct{ conf, variable, want string }{
		{"", "", "0.0.0.0"},
		{"bindAddress=127.0.0.1", "", "127.0.0.1"},
		{"bindAddress=0.0.0.0", "PULSAR_PREFIX_bindAddress=::1", "::1"},
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "standalone.conf")
		if err := os.WriteFile(file, []byte(c.conf), 0o600); err != nil {
			t.Fatal(err)
		}
		h := Home{Dir: dir, env: append(Env{c.variable}, image...)}
		s, _, err := h.BrokerSettings(file, nil)
		if err != nil {
			t.Fatal(err)
		}
		if s.BindAddress != c.want {
			t.Errorf("%q and %q bind %s, want %s", c.conf, c.variable, s.BindAddress, c.want)
		}
	}
}
