package realnode

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const shellTimeout = 2 * time.Minute

// Shell runs a script as root in the guest, under `set -e`, and returns its output.
func (n *Node) Shell(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, shellTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", n.shellPort))
	if err != nil {
		return "", fmt.Errorf("reach the guest: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	const marker = "\nexit status "
	if _, err := fmt.Fprintf(conn, "(set -e\n%s\n) </dev/null 2>&1; printf '%s%%d' $?; exit\n", script, marker); err != nil {
		return "", fmt.Errorf("send %q to the guest: %w", script, err)
	}
	reply, err := io.ReadAll(conn)
	if err != nil {
		return "", fmt.Errorf("run %q in the guest: %w", script, err)
	}
	output, succeeded := strings.CutSuffix(string(reply), marker+"0")
	if !succeeded {
		return "", fmt.Errorf("run %q in the guest: %s", script, output)
	}
	return output, nil
}

// saveGuestLogs ignores errors, because the guest may never have booted.
func (n *Node) saveGuestLogs() {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	for _, name := range []string{"kubelet.log", "containerd.log"} {
		if log, err := n.Shell(ctx, "cat /var/log/"+name); err == nil {
			_ = os.WriteFile(filepath.Join(n.options.LogDir, name), []byte(log), 0o644)
		}
	}
}
