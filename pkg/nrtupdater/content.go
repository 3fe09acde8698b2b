package nrtupdater

import (
	"maps"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationRTEUpdate holds the Reason for the last write.
const AnnotationRTEUpdate = "k8stopoawareschedwg/rte-update"

// AnnotationReadAt holds the time at which the last write's data was read, in RFC 3339 with nanoseconds.
const AnnotationReadAt = "resource-topology-exporter/read-at"

const (
	annotationInterval = "k8stopoawareschedwg/update-interval"
	annotationSlept    = "k8stopoawareschedwg/sleep-duration"
)

// Reason tells what caused a write.
type Reason string

// The values of a Reason. They are untyped, so that they also compare with an annotation.
const (
	// RTEUpdatePeriodic is for the first write, a poll and a heartbeat.
	RTEUpdatePeriodic = "periodic"
	// RTEUpdateReactive is for a touch and any other event.
	RTEUpdateReactive = "reactive"
)

// Content is what an object should say. A fingerprint among the attributes is repeated in its annotation.
type Content struct {
	Zones      v1alpha2.ZoneList
	Attributes v1alpha2.AttributeList
	// NodeUID, if set, makes that Node the one owner. Otherwise the owners stay as they are.
	NodeUID types.UID
	// Annotations are set too. An empty value removes its key, and other keys stay as they are.
	Annotations map[string]string
}

// Stamp describes one write. It is never a reason for one.
type Stamp struct {
	Reason Reason
	ReadAt time.Time
	// Timing, if set, is published too.
	Timing *Timing
}

// Timing is the poll interval and the time since the last wake-up.
type Timing struct {
	Interval, Slept time.Duration
}

// Matches tells whether an object, which may be nil, says what the content does.
func (c Content) Matches(object *v1alpha2.NodeResourceTopology) bool {
	if object == nil {
		return false
	}
	for key, value := range c.Annotations {
		if object.Annotations[key] != value {
			return false
		}
	}
	return len(object.TopologyPolicies) == 0 && // The deprecated field must stay empty.
		object.Annotations[podfingerprint.Annotation] == c.fingerprint() &&
		(c.NodeUID == "" || slices.Equal(object.OwnerReferences, c.owners(object.Name))) &&
		slices.Equal(object.Attributes, c.Attributes) &&
		slices.EqualFunc(object.Zones, c.Zones, equalZones)
}

func equalZones(a, b v1alpha2.Zone) bool {
	return a.Name == b.Name && a.Type == b.Type && a.Parent == b.Parent &&
		slices.Equal(a.Costs, b.Costs) && slices.Equal(a.Attributes, b.Attributes) &&
		slices.EqualFunc(a.Resources, b.Resources, func(a, b v1alpha2.ResourceInfo) bool {
			return a.Name == b.Name && a.Capacity.Equal(b.Capacity) && a.Allocatable.Equal(b.Allocatable) && a.Available.Equal(b.Available)
		})
}

// Object returns the content as an object. It keeps the labels, finalizers and other writers' annotations of meta.
func (c Content) Object(meta metav1.ObjectMeta, stamp Stamp) *v1alpha2.NodeResourceTopology {
	own := map[string]string{
		podfingerprint.Annotation: c.fingerprint(),
		AnnotationRTEUpdate:       string(stamp.Reason),
		AnnotationReadAt:          stamp.ReadAt.UTC().Format(time.RFC3339Nano),
		annotationInterval:        "",
		annotationSlept:           "",
	}
	maps.Copy(own, c.Annotations)
	if stamp.Timing != nil {
		own[annotationInterval], own[annotationSlept] = stamp.Timing.Interval.String(), stamp.Timing.Slept.String()
	}
	annotations := make(map[string]string, len(meta.Annotations)+len(own))
	maps.Copy(annotations, meta.Annotations)
	for key, value := range own {
		annotations[key] = value
		if value == "" {
			delete(annotations, key)
		}
	}
	meta.Annotations = annotations
	if c.NodeUID != "" {
		meta.OwnerReferences = c.owners(meta.Name)
	}
	return &v1alpha2.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha2.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: meta,
		// The schema refuses null here.
		Zones:      append(v1alpha2.ZoneList{}, c.Zones...),
		Attributes: c.Attributes,
	}
}

func (c Content) owners(node string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: c.NodeUID}}
}

func (c Content) fingerprint() string {
	for _, attribute := range c.Attributes {
		if attribute.Name == podfingerprint.Attribute {
			return attribute.Value
		}
	}
	return ""
}
