package oracle

import "github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/recording"

// Save and Load keep cases in a file.
var (
	Save = recording.Save[Case]
	Load = recording.Load[Case]
)
