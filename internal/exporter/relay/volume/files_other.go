//go:build !linux

package volume

import (
	"errors"
	"os"
	"time"
)

// The plugin links this package on workstations too, which have neither a relay nor a kubelet.

func isLocked(*os.File) (bool, error) { return false, errors.ErrUnsupported }

func changedAt(string) time.Time { return time.Time{} }
