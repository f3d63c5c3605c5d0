package contexts

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
)

func TestChangesAtOnceAreAllKeptInAPrivateFile(t *testing.T) {
	env := home.Env{"HOME=" + t.TempDir()}
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			err := Change(env, func(f *File) error {
				f.FindOrAdd(fmt.Sprint("0", i)).WebServiceURL = "http://broker.example"
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	file, err := Read(env)
	if err != nil || fmt.Sprint(file.Names()) != "[00 01 02 03 04 05 06 07]" {
		t.Fatalf("got %v and %v", file, err)
	}
	if info, err := os.Stat(Path(env)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v and %v, want mode 0600", info, err)
	}
}
