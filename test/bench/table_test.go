package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

type durations []time.Duration

// percentile goes by nearest rank.
func (d durations) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(d))[int(math.Ceil(p/100*float64(len(d))))-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", milliseconds(d)) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// table is printed as Markdown. Its first row is the head.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

const missed = "MISSED"

func verdict(met bool) string {
	if met {
		return "met"
	}
	return missed
}

// print also fails the benchmark if a target was missed.
func (t *table) print(b *testing.B) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(out)
	for _, row := range slices.Insert(*t, 1, slices.Repeat([]string{"---"}, len((*t)[0]))) {
		if slices.Contains(row, missed) {
			b.Fail()
		}
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	fmt.Fprintln(out)
	out.Flush()
}
