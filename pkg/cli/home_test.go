package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// testHome is a home directory with a shell in it. Its daemon gets free ports, and is stopped when the test ends.
type testHome struct {
	t     *testing.T
	dir   string
	shell *shell
}

func newHome(t *testing.T, env ...string) *testHome {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { stopDaemon(dir) })
	must(0, os.Mkdir(filepath.Join(dir, "conf"), 0o700))
	env = slices.Concat(isolation(dir), []string{"PATH=" + os.Getenv("PATH")}, env)
	return &testHome{t: t, dir: dir, shell: must(newShell(dir, env))}
}

// want runs a command line, whose stdout and stderr together must match the pattern.
func (h *testHome) want(line, pattern string) {
	h.t.Helper()
	printed, err := h.shell.run(h.t.Context(), line)
	if !regexp.MustCompile(pattern).MatchString(printed) {
		h.t.Fatalf("%s\nended with %v, and printed\n%s\nwant %s", line, err, printed, pattern)
	}
}
