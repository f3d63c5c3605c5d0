package instance

import (
	"context"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
)

// wipe tries the ports first: a start that fails on a busy one must not cost the data.
func wipe(ctx context.Context, dir string, a access, bind string) error {
	service, err := a.service.listen(ctx, bind, "")
	if err != nil {
		return err
	}
	admin, err := a.web.listen(ctx, bind, "")
	if err == nil {
		err = admin.close()
	}
	if err := errors.Join(err, service.close()); err != nil {
		return err
	}
	return storage.Wipe(dir)
}
