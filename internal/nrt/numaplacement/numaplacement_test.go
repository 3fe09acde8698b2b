package numaplacement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func TestNumbers(t *testing.T) {
	for n, want := range map[int]string{0: "!", 1: "#", 63: "e", 64: "f!", 1663: "~e", 1664: "gf!"} {
		if got := string(appendNumber(nil, n)); got != want {
			t.Errorf("%d is %q, want %q", n, got, want)
		}
	}
}

// decode is the scheduler's side. It derives the alphabet anew.
func decode(vector string) (indexes []int) {
	var symbols []rune
	for r := rune(0x21); r <= 0x7E; r++ {
		if !strings.ContainsRune(`"&<>\`, r) {
			symbols = append(symbols, r)
		}
	}
	index, quotient, offset := 0, 0, 0
	for _, r := range vector {
		if digit := slices.Index(symbols, r); digit >= 64 {
			quotient, offset = quotient*25+digit-64, 64
		} else {
			index += offset + quotient*64 + digit
			indexes, quotient, offset = append(indexes, index), 0, 0
		}
	}
	return indexes
}

func TestEveryContainerDecodesToItsZone(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		zones, rarity := 1+random.IntN(8), 1<<random.IntN(12)
		containers, hashes := make([]Container, random.IntN(1<<random.IntN(14))), []uint64{}
		zoneByHash, counts := map[uint64]int{}, make([]int, zones)
		for i := range containers {
			// Rare zones give long gaps, which need several digits.
			zone := zones - 1
			if random.IntN(rarity) == 0 {
				zone = random.IntN(zones)
			}
			containers[i] = Container{node.PodName{Namespace: "ns", Name: fmt.Sprint("pod", i)}, "app", zone}
			hash := xxhash.Sum64String(fmt.Sprintf("ns\x00pod%d\x00app", i))
			hashes, zoneByHash[hash] = append(hashes, hash), zone
			counts[zone]++
		}
		slices.Sort(hashes)
		encoded := Encode(containers, zones)

		var count, zoneCount, busiest int
		_, err := fmt.Sscanf(encoded.Metadata, "npv0v001::ve=leb89::cc=%d::nn=%d::bn=%d", &count, &zoneCount, &busiest)
		if err != nil || count != len(containers) || zoneCount != zones ||
			counts[busiest] != slices.Max(counts) || encoded.Vectors[busiest] != "" {
			t.Fatalf("seed %d: %q for counts %v: %v", seed, encoded.Metadata, counts, err)
		}
		decoded := slices.Repeat([]int{busiest}, count)
		for zone, vector := range encoded.Vectors {
			for _, index := range decode(vector) {
				decoded[index] = zone
			}
		}
		for index, hash := range hashes {
			if decoded[index] != zoneByHash[hash] {
				t.Fatalf("seed %d: container %d is on zone %d, want %d", seed, index, decoded[index], zoneByHash[hash])
			}
		}
	}
}

func TestTieGoesToTheLowestZoneAndFinishedContainersWithIt(t *testing.T) {
	got := Encode([]Container{{Name: "a", Zone: 2}, {Name: "b", Zone: 1}, {Name: "c", Zone: Anywhere}}, 3)
	if got.Metadata != "npv0v001::ve=leb89::cc=3::nn=3::bn=1" || got.Vectors[0] != "" || len(decode(got.Vectors[2])) != 1 {
		t.Errorf("%+v", got)
	}
}
