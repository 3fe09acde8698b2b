package realnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// The API server runs on the host, which is not on the pod network. So it is told to send its traffic for the cluster
// through a proxy on a unix socket, as it would through Konnectivity.
// It picks a Service's endpoint by itself, so the node needs no kube-proxy.
const egressConfig = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// startEgressProxy returns the API server's configuration file.
func (n *Node) startEgressProxy(ctx context.Context) (string, error) {
	socket, file := filepath.Join(n.workDir, "egress.sock"), filepath.Join(n.workDir, "egress.yaml")
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return "", err
	}
	n.egress = &http.Server{Handler: http.HandlerFunc(n.tunnel), ReadHeaderTimeout: time.Minute}
	go n.egress.Serve(listener) //nolint:errcheck // It returns only after Stop.
	return file, os.WriteFile(file, fmt.Appendf(nil, egressConfig, socket), 0o600)
}

// CutServices makes the API server fail to reach any pod, or lets it again.
func (n *Node) CutServices(isCut bool) { n.servicesAreCut.Store(isCut) }

func (n *Node) tunnel(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), shellTimeout)
	defer cancel()
	server, err := n.dialCluster(ctx, r.RequestURI)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	// Either side ends the connection by an error, which is no news.
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// dialCluster reaches the kubelet's port on loopback, or a pod from inside the guest.
func (n *Node) dialCluster(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "127.0.0.1" {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if n.servicesAreCut.Load() {
		return nil, errors.New("no pod answers at " + address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", n.shellPort))
	if err != nil {
		return nil, err
	}
	// The shell would swallow whatever arrives together with its command, so this waits for its line.
	_, err = fmt.Fprintf(conn, "echo; exec nc %s %s 2>/dev/null\n", host, port)
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
