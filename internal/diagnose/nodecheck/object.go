package nodecheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const objectCheck Check = "stored object"

// compare repeats a comparison with fresh readings while it fails. A pod may come or go between our reading and the
// daemon's, so a difference counts only if it lasts.
func (e *examination) compare(
	ctx context.Context, check Check, judge func(*snapshot.Snapshot, *v1alpha2.NodeResourceTopology) Result,
) Result {
	const attempts, gap = 4, 300 * time.Millisecond
	for attempt := 1; ; attempt++ {
		fresh, stored, err := e.collector.Take(ctx)
		if err != nil {
			return check.skip(err.Error())
		}
		finding := judge(fresh, stored)
		if finding.Status != Fail || attempt == attempts || !backoff.Sleep(ctx, gap) {
			return finding
		}
	}
}

func (e *examination) checkObject(ctx context.Context) Result {
	if e.snapshot == nil || e.snapshot.History.Incomplete != nil {
		return objectCheck.skip("needs a reading")
	}
	return e.compare(ctx, objectCheck, judgeObject)
}

func judgeObject(fresh *snapshot.Snapshot, stored *v1alpha2.NodeResourceTopology) Result {
	content := fresh.Content()
	switch {
	case stored == nil:
		return objectCheck.fail("there is none for "+fresh.Node+", or the role does not allow it to be read",
			"Start the daemon on this node, and read its log.")
	case content.Matches(stored):
		return objectCheck.ok("equals a fresh reading")
	case !fresh.Report().CanMatch:
		// The daemon remembers what such a pod held, and a fresh reading cannot.
		return objectCheck.skip("a pod is in doubt")
	}
	difference := firstDifference(facts(content.Zones, content.Attributes), facts(stored.Zones, stored.Attributes))
	return objectCheck.fail("differs from a fresh reading: "+difference,
		"Read the daemon's log, and run doctor with the daemon's own settings.")
}

func firstDifference(fresh, stored map[string]string) string {
	for _, subject := range slices.Concat(slices.Sorted(maps.Keys(fresh)), slices.Sorted(maps.Keys(stored))) {
		if fresh[subject] != stored[subject] {
			return fmt.Sprintf("%s is stored as %s, and is %s", subject, cmp.Or(stored[subject], "absent"),
				cmp.Or(fresh[subject], "absent"))
		}
	}
	return "its owner, annotations or costs, or the order of its parts"
}

// facts returns the values of an object, each under a name for messages such as "available cpu of node-0".
func facts(zones v1alpha2.ZoneList, attributes v1alpha2.AttributeList) map[string]string {
	all := map[string]string{}
	for _, zone := range zones {
		for _, r := range zone.Resources {
			of := " " + r.Name + " of " + zone.Name
			all["available"+of] = r.Available.String()
			all["allocatable"+of] = r.Allocatable.String()
			all["total"+of] = r.Capacity.String()
		}
		for _, attribute := range zone.Attributes {
			all[attribute.Name+" of "+zone.Name] = attribute.Value
		}
	}
	for _, attribute := range attributes {
		all[attribute.Name] = attribute.Value
	}
	return all
}
