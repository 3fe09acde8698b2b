// Package restarts compares preflight with restarts of a real kubelet. `make test-preflight` records them, and `make test`
// replays the recordings in testdata. Start at Case.Ask.
package restarts

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	judge "github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/preflight"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Case is one restart.
type Case struct {
	// Snapshot was taken before it. It has the new configuration, unless Main or DropIn does.
	Snapshot json.RawMessage
	// Main and DropIn are the files that preflight was given with --config and --drop-in. They are empty if it was not.
	Main, DropIn string `json:",omitempty"`
	Reboot       bool   `json:",omitempty"`
	// Refusal is the kubelet's last error, if it did not start.
	Refusal string `json:",omitempty"`
	// Killed has the kubelet's reason for each pod that it killed, by name.
	Killed map[string]string
}

// DropInName is the name of the drop-in that the tests write.
const DropInName = "20-test.conf"

// NextPolicy returns the policy that the kubelet was to start with.
func (c Case) NextPolicy() (node.Policy, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return node.Policy{}, err
	}
	next, _ := startup.Next(taken.Reading, startup.Candidate{})
	return next.Policy, nil
}

// Ask returns preflight's answer, and an error if the kubelet did something that the answer rules out.
func (c Case) Ask() (judge.Result, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return judge.Result{}, err
	}
	command := preflight.Command{Question: judge.Question{Reboot: c.Reboot}}
	if c.Main != "" {
		command.Question.Main = new(startup.ParseMain("config.yaml", []byte(c.Main)))
	}
	if c.DropIn != "" {
		command.Question.DropIns = []node.ConfigFile{startup.ParseDropIn(DropInName, []byte(c.DropIn))}
	}
	answer := command.Judge(taken)
	if answer.Error != "" {
		return judge.Result{}, errors.New(answer.Error)
	}
	switch mayNotStart := answer.Obstacle != "" || len(answer.Unjudged) > 0; {
	case c.Refusal != "" && mayNotStart:
		return *answer.Result, nil
	case c.Refusal != "":
		return *answer.Result, fmt.Errorf("the kubelet did not start (%s), and preflight says: %s", c.Refusal, answer.Summary())
	case answer.Obstacle != "":
		return *answer.Result, fmt.Errorf("the kubelet started, and preflight says: %s", answer.Obstacle)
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
