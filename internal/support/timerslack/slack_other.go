//go:build !linux

package timerslack

// Widen does nothing on a workstation.
func Widen() {}
