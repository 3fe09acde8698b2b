package realnode

import (
	"context"
	"errors"
	"net"
	"path/filepath"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
)

func (n *Node) startControlPlane(ctx context.Context) (err error) {
	n.kubeletClientCA, err = pki.NewAuthority("kubelet-clients")
	if err != nil {
		return err
	}
	client, err := n.kubeletClientCA.IssueClient("kube-apiserver", "system:masters")
	if err != nil {
		return err
	}
	certFile, keyFile := filepath.Join(n.workDir, "kubelet-client.crt"), filepath.Join(n.workDir, "kubelet-client.key")
	if err := client.WriteFiles(certFile, keyFile); err != nil {
		return err
	}
	egress, err := n.startEgressProxy(ctx)
	if err != nil {
		return err
	}
	n.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{
		ExtraIPs:   []net.IP{net.ParseIP(apiIP), net.ParseIP(serviceIP)},
		WithoutCRD: true,
		APIServerFlags: []string{
			"--service-cluster-ip-range=" + serviceIP + "/24",
			"--egress-selector-config-file=" + egress,
			"--kubelet-preferred-address-types=ExternalIP",
			"--kubelet-client-certificate=" + certFile,
			"--kubelet-client-key=" + keyFile,
			"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
			// No node lifecycle controller runs to lift that taint: it would also evict pods from a slow guest.
			"--disable-admission-plugins=TaintNodesByCondition",
		},
	})
	return err
}

func (n *Node) startControllers(ctx context.Context) error {
	common := []string{"--kubeconfig=" + n.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		n.Launch(ctx, filepath.Join(n.options.BinDir, "kube-scheduler"), common...),
		n.Launch(ctx, filepath.Join(n.options.BinDir, "kube-controller-manager"), append(common,
			"--controllers=daemonset,deployment,replicaset,garbagecollector,namespace,serviceaccount,root-ca-cert-publisher,endpoint,endpointslice",
			"--root-ca-file="+n.CAFile)...),
	)
}
