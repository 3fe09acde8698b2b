package plugin

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/drain"
)

func (s *session) canDrainCommand() *cobra.Command {
	var c drain.Command
	const summary = "Tell where a node's pinned pods would go if it were drained. Exits 0 if all have room, 1 if not, 2 on an error."
	return newCommand("can-drain NODE", summary, c.Flags, func(ctx context.Context, names []string) error {
		if len(names) != 1 {
			return usageError{errors.New("name one node")}
		}
		client, err := s.connect()
		if err != nil {
			return err
		}
		return c.Show(ctx, s.Process, client, strings.TrimPrefix(names[0], "node/"))
	})
}
