//go:build !linux

package realzk

import (
	"errors"
	"time"
)

func javaClock() (time.Duration, error) { return 0, errors.ErrUnsupported }
