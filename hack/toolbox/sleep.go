package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// sleep waits for the sum of its arguments.
func sleep(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: sleep NUMBER[s|m|h|d]")
	}
	var seconds float64
	for _, arg := range args {
		more, err := parseSeconds(arg)
		if err != nil {
			return err
		}
		seconds += more
	}
	// The cap, 68 years, keeps "infinity" within a Duration.
	time.Sleep(time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)))
	return nil
}

func parseSeconds(arg string) (float64, error) {
	units := map[byte]float64{'s': 1, 'm': 60, 'h': 3600, 'd': 86400}
	number, unit := arg, 1.0
	if last := len(arg) - 1; last > 0 && units[arg[last]] != 0 {
		number, unit = arg[:last], units[arg[last]]
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || value < 0 || math.IsNaN(value) {
		return 0, fmt.Errorf("invalid time interval %q", arg)
	}
	return value * unit, nil
}
