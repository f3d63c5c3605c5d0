//go:build !linux

package chaos

import (
	"errors"
	"fmt"
)

const canLimitProcess = false

type processLimits struct{}

func (processLimits) set(name resource, _ *uint64) error {
	return fmt.Errorf("set the limit on %s: %w", name, errors.ErrUnsupported)
}
