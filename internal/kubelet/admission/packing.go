package admission

import (
	"cmp"
	"slices"
)

// picking is the choice of one container's CPUs, while it is under way. CPUs are indexes into Inventory.CPUs.
type picking struct {
	*attempt
	candidates, taken []int
	needed            int
}

// pack picks CPUs as the CPU manager does. It takes whole free zones, sockets and cores for as long as the request
// fills them, then single CPUs. At each step it starts where the fewest are free.
func (a *attempt) pack(candidates []int, count int) []int {
	p := picking{attempt: a, candidates: candidates, needed: count}
	byCore := []level{a.outer, a.inner, a.cores}
	p.takeWhole(a.outer, byCore)
	p.takeWhole(a.inner, byCore)
	if a.byCache && a.KnowsCaches && !a.acrossZones {
		p.takeCaches()
	}
	order := a.socketOrder
	if !a.acrossCores {
		order = byCore
		p.takeWhole(a.cores, byCore)
	}
	if p.needed > 0 {
		a.sortFullestFirst(p.candidates, order)
	}
	return append(p.taken, p.candidates[:p.needed]...)
}

// takeWhole takes each zone, socket, cache or core that is wholly free, and no larger than what is still needed.
func (p *picking) takeWhole(parts level, order []level) {
	if !slices.ContainsFunc(parts.sizes, func(size int32) bool { return size > 0 && int(size) <= p.needed }) {
		return
	}
	p.sortFullestFirst(p.candidates, order)
	free := parts.tally(p.candidates)
	isTaken := make([]bool, len(free))
	room := int32(p.needed)
	for _, i := range p.candidates {
		if part := parts.partOf(i); !isTaken[part] && free[part] == parts.sizes[part] && free[part] <= room {
			isTaken[part] = true
			room -= free[part]
		}
	}
	p.take(func(i int) bool { return isTaken[parts.partOf(i)] })
}

func (p *picking) take(isChosen func(cpu int) bool) {
	for _, i := range p.candidates {
		if isChosen(i) {
			p.taken = append(p.taken, i)
			p.needed--
		}
	}
	p.candidates = slices.DeleteFunc(p.candidates, isChosen)
}

// takeCaches follows prefer-align-cpus-by-uncorecache. It takes whole uncore caches, and then the rest from the first
// cache whose lowest free cores add up to exactly that.
func (p *picking) takeCaches() {
	order := append(slices.Clip(p.zoneOrder), p.caches)
	p.sortFullestFirst(p.candidates, order)
	var caches []int32
	for _, i := range p.candidates {
		if !slices.Contains(caches, p.CPUs[i].Cache) {
			caches = append(caches, p.CPUs[i].Cache)
		}
	}
	if p.needed >= len(p.CPUs)/len(p.caches.sizes) {
		p.takeWhole(p.caches, order)
	}
	threads := p.ThreadsPerCore()
	isOdd := p.needed%2 == 1 && threads > 1
	if p.needed == 0 || isOdd && !p.has(cachesOddRequests) {
		return
	}
	for _, cache := range caches {
		cpus := p.lowestCores(cache, int(divideUp(int64(p.needed), int64(threads))))
		if isOdd && len(cpus) > p.needed {
			cpus = cpus[:len(cpus)-1]
		}
		if len(cpus) == p.needed {
			p.take(func(i int) bool { return slices.Contains(cpus, i) })
			return
		}
	}
}

// lowestCores returns the candidates on the first few cores of a cache that have any, in order of id.
func (p *picking) lowestCores(cache int32, count int) []int {
	cpus := slices.DeleteFunc(slices.Clone(p.candidates), func(i int) bool { return p.CPUs[i].Cache != cache })
	var cores []int32
	for _, i := range cpus {
		cores = append(cores, p.CPUs[i].Core)
	}
	slices.Sort(cores)
	cores = slices.Compact(cores)
	cores = cores[:min(count, len(cores))]
	cpus = slices.DeleteFunc(cpus, func(i int) bool { return !slices.Contains(cores, p.CPUs[i].Core) })
	slices.SortFunc(cpus, func(a, b int) int { return cmp.Compare(p.CPUs[a].ID, p.CPUs[b].ID) })
	return cpus
}
