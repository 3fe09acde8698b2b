// Package version tells which release this program is.
package version

import (
	"cmp"
	_ "embed"
	"strings"
)

// release is in the source, so that `go install` and a build without git have it too.
//
//go:embed VERSION
var release string

// stamp is set by the linker, for a build under another version.
var stamp string

// String returns the semantic version, such as v1.2.3.
func String() string { return cmp.Or(stamp, strings.TrimSpace(release)) }
