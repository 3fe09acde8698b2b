package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// writeVerb is one way to store a change of one number, on an object of its own.
type writeVerb struct {
	name string
	// tracked leaves managedFields to the API server.
	tracked bool
	// patch is empty for an update.
	patch types.PatchType

	stored *v1alpha2.NodeResourceTopology
	took   durations
}

// BenchmarkWriteVerbs times each verb in turns, until the API server's answer.
func BenchmarkWriteVerbs(b *testing.B) {
	r := newRig(b)
	n := r.newNode("model", usual)
	r.startExporter(n, r.identity, "--oneshot")
	model := n.awaitNumbers(0)
	verbs := []*writeVerb{
		{name: "update, managedFields cleared"},
		{name: "update", tracked: true},
		{name: "merge patch, managedFields cleared", patch: types.MergePatchType},
		{name: "JSON patch of one number, managedFields cleared", patch: types.JSONPatchType},
		{name: "server-side apply", tracked: true, patch: types.ApplyPatchType},
	}
	for i, verb := range verbs {
		verb.stored = r.copyObject(model, fmt.Sprint("verb-", i), verb.tracked)
	}
	for round := range 200 {
		for _, verb := range verbs {
			time.Sleep(10 * time.Millisecond)
			r.must(verb.write(r, int64(1000+round)))
		}
	}
	results := table{{"Verb", "Median"}}
	for _, verb := range verbs {
		results.add(verb.name, ms(verb.took.percentile(50)))
	}
	results.print(b)
}

func (v *writeVerb) write(r *rig, available int64) error {
	v.stored.Zones[0].Resources[0].Available.Set(available)
	v.stored.TypeMeta, v.stored.ManagedFields = topologyType, nil
	body, err := json.Marshal(v.stored)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: "bench"}
	if v.patch == types.ApplyPatchType {
		options.Force = new(true)
	}
	if v.patch == types.JSONPatchType {
		body = fmt.Appendf(nil, `[{"op":"replace","path":"/zones/0/resources/0/available","value":"%d"}]`, available)
	}
	began := time.Now()
	if v.patch == "" {
		v.stored, err = r.plane.Topologies().Update(r.ctx, v.stored, metav1.UpdateOptions{})
	} else {
		v.stored, err = r.plane.Topologies().Patch(r.ctx, v.stored.Name, v.patch, body, options)
	}
	v.took = append(v.took, time.Since(began))
	return err
}
