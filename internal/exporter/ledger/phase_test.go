package ledger

import "testing"

func TestTransitions(t *testing.T) {
	listed := evidence{hasList: true, isListed: true, listsHoldings: true}
	with := func(e evidence, change func(*evidence)) evidence {
		change(&e)
		return e
	}
	started := with(listed, func(e *evidence) { e.hasStarted = true })
	for name, c := range map[string]struct {
		from phase
		evidence
		to phase
	}{
		"List may show the predecessor":         {replacing, with(listed, func(e *evidence) { e.bothShowAll = true }), replacing},
		"the predecessor has left List":         {replacing, evidence{hasList: true}, bound},
		"a restarted kubelet may list it again": {replacing, evidence{hasList: true, listMayBeShort: true}, replacing},
		"the files name the listed pod":         {replacing, with(listed, func(e *evidence) { e.isIdentified = true }), bound},
		"the files alone show the successor":    {replacing, evidence{filesShowAll: true}, admitted},
		"half an admission":                     {bound, listed, bound},
		"a whole admission":                     {bound, evidence{bothShowAll: true}, admitted},
		"a start with no List after it":         {bound, evidence{hasStarted: true, isListed: true}, bound},
		"a List after the start":                {bound, started, admitted},
		"the List of a starting kubelet":        {bound, with(started, func(e *evidence) { e.managersAreStarting = true }), bound},
		"a List that lacks it":                  {bound, evidence{hasList: true, hasStarted: true, bothShowAll: true}, neverListed},
		"the files do not make up for List":     {neverListed, evidence{hasStarted: true, bothShowAll: true}, neverListed},
		"it is listed at last":                  {neverListed, started, admitted},
		"the files are behind its admission":    {bound, with(started, func(e *evidence) { e.filesMayLackInit = true }), unrecorded},
		"they catch up":                         {unrecorded, evidence{}, admitted},
		"they fall behind a restarted kubelet":  {admitted, evidence{filesMayLackInit: true}, unrecorded},
		"its holdings leave List":               {admitted, evidence{hasList: true, isListed: true, heldBefore: true}, lost},
		"a pod that held nothing leaves List":   {admitted, evidence{hasList: true}, admitted},
		"only a List finds it again":            {lost, evidence{heldBefore: true}, lost},
		"it is found again":                     {lost, with(listed, func(e *evidence) { e.heldBefore = true }), admitted},
	} {
		if got := c.from.next(c.evidence); got != c.to {
			t.Errorf("%s: phase %d leads to %d, want %d", name, c.from, got, c.to)
		}
	}
}
