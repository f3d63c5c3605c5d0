package connect

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// Root may write whatever the modes say, so the test asks for the copy itself.
func TestACopyOfAReadOnlyDirectoryIsReadAndNeverChanged(t *testing.T) {
	h := authtest.Must(home.Find(home.Env{"PULSAR_HOME=" + t.TempDir()}))
	c := &Config{Home: h, EmbeddedDir: h.DataDir(), Stderr: io.Discard}
	create := rest.Request{Method: http.MethodPut, Path: "/admin/v2/namespaces/public/stored"}
	original := authtest.Must(c.Admin(t.Context(), "", SecurityFlags{}))
	authtest.Must(original.Do(t.Context(), create))
	authtest.Must(0, original.Close())

	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	copied := c.leasedAdmin(&rest.Client{HTTP: new(http.Client)}, authtest.Must(c.holdCopy(t.Context())))
	list, err := rest.Get[[]string](t.Context(), copied.Client, "/admin/v2/namespaces/public")
	if !slices.Contains(list, "public/stored") {
		t.Errorf("the copy has %q (%v)", list, err)
	}
	_, err = copied.Do(t.Context(), rest.Request{Method: http.MethodDelete, Path: create.Path})
	if err == nil || !strings.Contains(err.Error(), "is read-only") {
		t.Errorf("a change gave %v", err)
	}
	authtest.Must(0, copied.Close())
	if left := authtest.Must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
