package nodecheck

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

const (
	stateCheck Check = "state files"
	relayCheck Check = "relay"
)

func (e *examination) checkRelay() []Result {
	check := e.CheckRelay()
	if check == nil {
		return nil
	}
	if err := check(); err != nil {
		return []Result{relayCheck.fail(err.Error()+", so new pods with init containers stay in doubt",
			"Read the log of this pod's relay container. The kubelet restarts a relay that has died or is stuck.")}
	}
	return []Result{relayCheck.ok("its copies are current")}
}

func (e *examination) checkStateFiles() Result {
	dir := e.KubeletDir
	remedy := "Run the relay, as the chart does by default, or point --kubelet-dir at the kubelet's directory."
	onNode := strings.NewReplacer()
	if e.RelayDir != "" {
		kubelet, err := volume.ReadKubelet(e.RelayDir)
		if err != nil {
			return stateCheck.skip("needs the relay")
		}
		dir = kubelet.Dir
		remedy = "Set the chart value kubelet.dir to the kubelet's --root-dir."
		onNode = strings.NewReplacer(filepath.Join(e.RelayDir, filepath.Dir(string(node.DeviceFile))),
			kubelet.DevicePluginsDir, e.RelayDir, kubelet.Dir)
	}
	state := checkpoint.Read(e.KubeletDir)
	if len(state.Problems) > 0 {
		return stateCheck.warn(onNode.Replace(strings.Join(state.Problems, "; ")),
			"Run as uid 0. If the kubelet is newer than the exporter, upgrade the exporter.")
	}
	if e.report != nil && len(accounting.AtRisk(e.report)) > 0 {
		return stateCheck.fail(fmt.Sprintf("not in %s, while init containers of %v may hold resources that are published as free",
			dir, accounting.AtRisk(e.report)), remedy)
	}
	if len(state.Read) == 0 {
		return stateCheck.warn("not in "+dir+", so what an init container holds beyond its pod's other containers is not counted", remedy)
	}
	return stateCheck.ok(fmt.Sprintf("%s read in %s", units.Count(len(state.Read), "file"), dir))
}
