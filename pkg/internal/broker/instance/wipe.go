package instance

import (
	"context"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// wipe tries the ports first: a start that fails on a busy one must not cost the data.
func wipe(ctx context.Context, dir string, a access, bind string) error {
	service, admin, err := a.listen(ctx, bind, "")
	if err != nil {
		return err
	}
	if err := errors.Join(service.close(), admin.close()); err != nil {
		return err
	}
	return storage.Wipe(dir)
}
