// Package units spells amounts and lists for people.
package units

import (
	"math"
	"strconv"
)

// Bytes spells a size as a manifest would. It rounds down, so that a request of the printed size fits.
func Bytes(n int64) string {
	if n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	value := float64(n) / 1024
	unit := 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return strconv.FormatFloat(math.Floor(value*100)/100, 'f', -1, 64) + "KMGTPE"[unit:unit+1] + "i"
}

// Count spells a number of things, such as "1 pod" or "2 pods".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.Itoa(n) + " " + thing
}
