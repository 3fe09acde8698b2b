package screen

import (
	"strings"
	"testing"
)

func TestTableAlignsAndKeepsTextAsText(t *testing.T) {
	rows := []Row{{{"a\x1b[2J\n", Red}, {"x", Plain}}, Cells("é", "")}
	for colour, want := range map[bool]string{
		false: "NAME        B\na\\x1b[2J\\n  x\né\n",
		true:  "\x1b[1mNAME\x1b[0m        \x1b[1mB\x1b[0m\n\x1b[31ma\\x1b[2J\\n\x1b[0m  x\né\n",
	} {
		var out strings.Builder
		Screen{&out, colour}.Table([]string{"NAME", "B"}, rows)
		if out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestAmountsRoundDown(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0", 1023: "1023", 128 << 20: "128Mi",
		1<<30 - 1: "1023.99Mi", 3 << 29: "1.5Gi", 1<<63 - 1024: "7.99Ei"} {
		if got := Amount("hugepages-2Mi", bytes); got != want {
			t.Errorf("%d is %s, want %s", bytes, got, want)
		}
	}
	if got := Amount("cpu", 2048); got != "2048" {
		t.Error(got)
	}
}

func TestBarIsEmptyOrFullOnlyWhenTheAmountIs(t *testing.T) {
	for used, want := range map[int64]int{0: 0, 1: 1, 500: 10, 999: 19, 1000: 20} {
		if got := strings.Count(Bar(used, 1000).Text, "█"); got != want {
			t.Errorf("%d of 1000 fills %d, want %d", used, got, want)
		}
	}
}
