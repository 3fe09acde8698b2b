//go:build !linux

package timerslack

// Widen does nothing on a workstation, where only the kubectl plugin runs.
func Widen() {}
