package snapshot

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 64 << 20

type limit struct {
	most int
	what string
}

// The limits are far above any real node. They bound the memory and the time that a file from elsewhere can take.
var (
	valueLimit     = limit{1_000_000, "values"}
	podLimit       = limit{20_000, "pods"}
	containerLimit = limit{256, "containers in a pod"}
	resourceLimit  = limit{256, "resources"}
	nameLimit      = limit{1024, "bytes in a name"}
	patternLimit   = limit{10_000_000, "pairs of a pod and a podExclude pattern"}
)

// listLimits has the limit for each type of list. It applies wherever in a snapshot such a list is.
var listLimits = map[reflect.Type]limit{
	reflect.TypeFor[[]node.Pod]():                podLimit,
	reflect.TypeFor[[]node.PodResources]():       podLimit,
	reflect.TypeFor[[]node.PodName]():            podLimit,
	reflect.TypeFor[node.Entries]():              podLimit,
	reflect.TypeFor[[]node.Container]():          containerLimit,
	reflect.TypeFor[[]node.ContainerResources](): containerLimit,
	reflect.TypeFor[[]node.Request]():            resourceLimit,
	reflect.TypeFor[[]node.HugePages]():          resourceLimit,
	reflect.TypeFor[[]node.MemoryBlock]():        {1024, "blocks of memory in a list"},
	reflect.TypeFor[[]node.ConfigFile]():         {1024, "drop-ins"},
	reflect.TypeFor[[]corev1.ResourceName]():     resourceLimit,
	reflect.TypeFor[map[string]string]():         resourceLimit,
}

// sentences are the fields that hold free text, to which the limit for names does not apply.
var sentences = []string{"Missing", "Problems", "Detail", "Source", "Problem", "Unread", "Content", "Flags"}

func (l limit) check(found int) error {
	if l.most > 0 && found > l.most {
		return fmt.Errorf("it has more than the limit of %d %s", l.most, l.what)
	}
	return nil
}

func (s *Snapshot) checkLimits() error {
	resources := map[string]bool{}
	for _, device := range s.DRADevices {
		resources[device.Driver] = true
	}
	err := checkValue(reflect.ValueOf(s), resources)
	pods := max(len(s.Reading.PodObjects), len(s.Reading.Listed), len(s.History.Lost), len(s.Reading.State.Pods))
	return cmp.Or(err, resourceLimit.check(len(resources)), patternLimit.check(pods*len(s.Settings.ExcludedPods)))
}

// checkValue checks a value and everything in it against the limits. It adds the resource names that it meets to
// resources.
func checkValue(v reflect.Value, resources map[string]bool) (err error) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[corev1.ResourceName]() {
			resources[v.String()] = true
		}
		err = nameLimit.check(v.Len())
	case reflect.Pointer:
		err = checkValue(v.Elem(), resources)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if err == nil && field.IsExported() && !slices.Contains(sentences, field.Name) {
				err = checkValue(value, resources)
			}
		}
	case reflect.Slice, reflect.Map:
		err = listLimits[v.Type()].check(v.Len())
		for _, item := range v.Seq2() {
			err = cmp.Or(err, checkValue(item, resources))
		}
	default:
	}
	return err
}
