// Package restarts compares preflight with restarts of a real kubelet, which `make test-preflight` records.
package restarts

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	judge "github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Case is one restart.
type Case struct {
	// Snapshot was taken before it, with the new configuration on disk.
	Snapshot json.RawMessage
	// Killed has the kubelet's reason for each pod that it killed, by name.
	Killed map[string]string
}

// NextPolicy returns the policy that the kubelet was to start with.
func (c Case) NextPolicy() (node.Policy, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return node.Policy{}, err
	}
	return judge.Next(taken.Reading), nil
}

// Ask returns preflight's answer, and an error if the kubelet did something that the answer rules out.
func (c Case) Ask() (judge.Result, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return judge.Result{}, err
	}
	answer := new(preflight.Command).Judge(taken)
	if answer.Error != "" {
		return judge.Result{}, errors.New(answer.Error)
	}
	foretold := map[string]string{}
	for _, casualty := range answer.Casualties {
		reason, wasKilled := c.Killed[casualty.Pod.Name]
		switch {
		// A pod that may die may do so for another reason, and the kubelet sometimes writes a killed pod's status without one.
		case wasKilled && (!casualty.IsCertain || reason == ""):
			foretold[casualty.Pod.Name] = reason
		case casualty.IsCertain:
			foretold[casualty.Pod.Name] = string(casualty.Reason)
		}
	}
	if !maps.Equal(foretold, c.Killed) {
		return *answer.Result, fmt.Errorf("the kubelet killed %v, and preflight says %+v", c.Killed, answer.Casualties)
	}
	return *answer.Result, nil
}
