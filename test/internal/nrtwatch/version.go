package nrtwatch

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// Version is the object as one watch event showed it.
type Version struct {
	*v1alpha2.NodeResourceTopology
	Index   int
	SeenAt  time.Time
	Deleted bool
}

func (v Version) String() string {
	return fmt.Sprintf("#%d (deleted: %t, %s) with %v available and attributes %v", v.Index, v.Deleted, v.Reason(), v.Available(), v.Attributes)
}

// Attribute returns a top-level attribute's value, or "" if it is absent.
func (v Version) Attribute(name string) string {
	found, _ := attribute.Get(v.Attributes, name)
	return found.Value
}

// Reason returns why the version was written: reactive or periodic.
func (v Version) Reason() string { return v.Annotations["k8stopoawareschedwg/rte-update"] }

// Available returns what each zone offers.
func (v Version) Available() simkubelet.Amounts {
	amounts := simkubelet.Amounts{}
	for _, zone := range v.Zones {
		id, _ := strconv.Atoi(strings.TrimPrefix(zone.Name, "node-"))
		amounts[id] = map[corev1.ResourceName]int64{}
		for _, resource := range zone.Resources {
			amounts[id][corev1.ResourceName(resource.Name)] = resource.Available.Value()
		}
	}
	return amounts
}

// Offers tells whether exactly these amounts are available. An absent resource counts as zero.
func (v Version) Offers(want simkubelet.Amounts) bool {
	got := v.Available()
	return covers(got, want) && covers(want, got)
}

// OffersAtMost tells whether nothing beyond these amounts is available.
func (v Version) OffersAtMost(limit simkubelet.Amounts) bool { return covers(limit, v.Available()) }

func covers(larger, smaller simkubelet.Amounts) bool {
	for zone, amounts := range smaller {
		for resource, amount := range amounts {
			if amount > larger[zone][resource] {
				return false
			}
		}
	}
	return true
}

// Hashes tells whether the fingerprint is that of exactly these pods.
func (v Version) Hashes(pods ...*corev1.Pod) bool {
	return v.Attribute(podfingerprint.Attribute) == Fingerprint(pods...)
}

// Fingerprint returns what the scheduler computes for these pods.
func Fingerprint(pods ...*corev1.Pod) string {
	fingerprint := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		_ = fingerprint.AddPod(pod) // It has no way to fail.
	}
	return fingerprint.Sign()
}
