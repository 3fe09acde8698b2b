//go:build !linux

package daemon

func widenTimerSlack() {}
