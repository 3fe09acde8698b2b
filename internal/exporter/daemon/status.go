package daemon

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/object"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

const statusHistory = 10

// statusFiles records which pods each fingerprint covers, to compare with the scheduler's record after a stall.
type statusFiles struct {
	node, latestPath, historyPath string
	history                       []podfingerprint.Status
	saved                         bool
	warnings                      logging.Warnings
}

func (d *daemon) addStatusFiles() {
	if !d.Fingerprint || d.StatusFile == "" && d.StatusHistoryDir == "" {
		return
	}
	files := &statusFiles{node: d.NodeName, latestPath: d.StatusFile, warnings: d.warnings()}
	if d.StatusHistoryDir != "" {
		files.historyPath = filepath.Join(d.StatusHistoryDir, strings.ReplaceAll(d.NodeName, ".", "_"))
	}
	d.writer.Observers = append(d.writer.Observers, files.observe)
}

func (s *statusFiles) observe(result object.Result) {
	signed := result.Fingerprint
	if len(s.history) == 0 || s.history[len(s.history)-1].FingerprintComputed != signed.Value {
		status := podfingerprint.MakeStatus(s.node)
		for _, pod := range signed.Pods {
			status.Add(pod.Namespace, pod.Name)
		}
		status.Sign(signed.Value)
		s.history = append(s.history[max(0, len(s.history)+1-statusHistory):], status)
		s.saved = false
	}
	if !s.saved {
		err := errors.Join(saveJSON(s.latestPath, s.history[len(s.history)-1]), saveJSON(s.historyPath, s.history))
		s.saved = err == nil
		s.warnings.SetError("the fingerprint's status is not saved", err)
	}
}

func saveJSON[T podfingerprint.Status | []podfingerprint.Status](path string, value T) error {
	if path == "" {
		return nil
	}
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return smallfile.Replace(path, content)
}
