package sysfs

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

func parseFile[T any](path string, parse func(string) (T, error)) (value T, err error) {
	content, err := smallfile.Read(path)
	if err != nil {
		return value, err
	}
	// Some kernels end a list with a NUL after the newline.
	value, err = parse(strings.Trim(string(content), " \r\n\x00"))
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// parseMemTotal finds "MemTotal: 123 kB", which a zone's meminfo prefixes with "Node 0".
func parseMemTotal(meminfo string) (int64, error) {
	_, rest, found := strings.Cut(meminfo, "MemTotal:")
	amount, _, inKB := strings.Cut(rest, "kB")
	if !found || !inKB {
		return 0, errors.New("no MemTotal in kB")
	}
	return parseAmount(strings.TrimSpace(amount), 1024)
}

func parseDistances(row string) ([]int64, error) {
	var distances []int64
	for field := range strings.FieldsSeq(row) {
		distance, err := parseAmount(field, 1)
		if err != nil {
			return nil, err
		}
		distances = append(distances, distance)
	}
	return distances, nil
}

// parseAmount returns a count times its unit.
func parseAmount(count string, unit int64) (int64, error) {
	n, err := strconv.ParseInt(count, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64/unit {
		return 0, fmt.Errorf("%.40q is not a count from 0 to %d", count, math.MaxInt64/unit)
	}
	return n * unit, nil
}
