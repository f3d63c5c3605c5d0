//go:build unix

package daemon

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestAConfFileThatGetsASecretIsHiddenFromOthers(t *testing.T) {
	for variable, want := range map[string]fs.FileMode{
		"PULSAR_PREFIX_authParams=token:secret":  0o660,
		"PULSAR_PREFIX_tokenSecretKey=data:,key": 0o660,
		"PULSAR_PREFIX_authParams=file:///token": 0o664,
		"PULSAR_PREFIX_clusterName=east":         0o664,
	} {
		file := filepath.Join(t.TempDir(), "client.conf")
		authtest.Must(0, os.WriteFile(file, nil, 0o600))
		authtest.Must(0, os.Chmod(file, 0o664))
		code := Run(t.Context(), cli.Process{
			Args:   []string{"apply-config-from-env", file},
			Env:    []string{variable},
			Stdout: io.Discard,
			Stderr: t.Output(),
		})
		if got := authtest.Must(os.Stat(file)).Mode(); code != 0 || got != want {
			t.Errorf("%s: it exited %d, and left the mode %v; want %v", variable, code, got, want)
		}
	}
}
