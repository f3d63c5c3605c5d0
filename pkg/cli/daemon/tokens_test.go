//go:build unix

package daemon_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/daemon"
)

func TestOnlyItsOwnerCanReadAKeyThatSigns(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "key")
	old := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(old, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for path, args := range map[string][]string{
		fresh: {"tokens", "create-secret-key", "-o", fresh},
		old:   {"tokens", "create-key-pair", "-a", "ES256", "--output-private-key", old, "--output-public-key", old + ".pub"},
	} {
		code := daemon.Run(t.Context(), cli.Process{Args: args, Stdout: io.Discard, Stderr: t.Output()})
		if info, err := os.Stat(path); code != 0 || err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
			t.Errorf("%q: exit code %d, %v, %v", args, code, info, err)
		}
	}
}

func TestReplacingAKeyIsSaid(t *testing.T) {
	args := []string{"tokens", "create-secret-key", "-o", filepath.Join(t.TempDir(), "key")}
	for _, isReplacing := range []bool{false, true} {
		var stderr strings.Builder
		code := daemon.Run(t.Context(), cli.Process{Args: args, Stdout: io.Discard, Stderr: &stderr})
		if code != 0 || strings.Contains(stderr.String(), "replacing the key") != isReplacing {
			t.Errorf("with a key there %t: exit code %d, stderr %q", isReplacing, code, stderr.String())
		}
	}
}
