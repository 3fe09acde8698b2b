package nrtupdater_test

import (
	"context"
	"fmt"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func ExampleUpdater() {
	ctx, cancel := context.WithTimeout(context.Background(), 9*time.Minute)
	defer cancel()
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer plane.Stop() //nolint:errcheck // At worst a temporary directory stays.

	updater := nrtupdater.New(plane.Core(), "worker-1")
	content := nrtupdater.Content{Zones: v1alpha2.ZoneList{{Name: "node-0", Type: "Node"}}}
	for range 2 {
		stored, err := updater.Stored(ctx)
		fmt.Println("matches:", content.Matches(stored), err)
		if err == nil && !content.Matches(stored) {
			_, err = updater.Write(ctx, content, nrtupdater.Stamp{Reason: nrtupdater.RTEUpdatePeriodic, ReadAt: time.Now()})
			fmt.Println("written:", err)
		}
	}
	// Output:
	// matches: false <nil>
	// written: <nil>
	// matches: true <nil>
}
