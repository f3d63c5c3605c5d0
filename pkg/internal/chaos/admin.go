package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// call is a request to the admin API. Its path follows /admin/v2/.
type call struct {
	method, path, body string
}

func (c call) String() string { return strings.TrimSpace(c.method + " " + c.path + " " + c.body) }

// errRefused marks an answer that no further try would change.
var errRefused = errors.New("refused")

// do makes each call until it succeeds, since the broker may be down or unable to write.
func (n *node) do(ctx context.Context, calls ...call) error {
	ctx, cancel := withPatience(ctx)
	defer cancel()
	for _, c := range calls {
		err := n.try(ctx, c)
		for err != nil && !errors.Is(err, errRefused) && delay.For(ctx, 20*time.Millisecond) == nil {
			err = n.try(ctx, c)
		}
		if err != nil {
			return fmt.Errorf("%s on %s: %w", c, n.name, errors.Join(err, context.Cause(ctx)))
		}
	}
	return nil
}

func (n *node) try(ctx context.Context, c call) error {
	url := n.adminURL() + "/admin/v2/" + c.path
	request, err := http.NewRequestWithContext(ctx, c.method, url, strings.NewReader(c.body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.http.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusConflict:
		return nil // An earlier try has made it, or a compaction is running already.
	case status < http.StatusInternalServerError:
		return fmt.Errorf("%w: %s: %s", errRefused, response.Status, body)
	}
	return fmt.Errorf("%s: %s", response.Status, body)
}
