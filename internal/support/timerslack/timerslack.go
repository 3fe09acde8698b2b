// Package timerslack lets the kernel fire this process's timers a little late, so that they wake it less often.
package timerslack
