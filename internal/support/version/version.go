// Package version tells which release this binary is.
package version

import "runtime/debug"

// stamp is set by the linker in release builds.
var stamp string

// String returns the stamped release, else the module version that the Go toolchain recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamp == "" {
		return info.Main.Version
	}
	return stamp
}
