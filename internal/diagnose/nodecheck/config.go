package nodecheck

import (
	"errors"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const configCheck Check = "kubelet config"

// checkConfig is ok only where the policy is known to be the one that the kubelet runs with.
func (e *examination) checkConfig(policy node.Policy, err error) Result {
	if finding, waits := e.checkWaitingChange(); waits && !errors.Is(err, kubeletconfig.ErrKubeconfig) {
		return finding
	}
	unconfirmed, isUnconfirmed := errors.AsType[*kubeletconfig.Unconfirmed](err)
	source, _ := mountSource(e.KubeletConfigFile)
	switch {
	case isUnconfirmed && strings.HasPrefix(unconfirmed.Remedy, "Restart"):
		return configCheck.warn(err.Error(), unconfirmed.Remedy+e.restartCost(""))
	case isUnconfirmed:
		return configCheck.warn(err.Error(), unconfirmed.Remedy)
	case errors.Is(err, kubeletconfig.ErrRelayBehind):
		return configCheck.skip(err.Error())
	case errors.Is(err, kubeletconfig.ErrKubeconfig):
		return configCheck.fail(err.Error(),
			"Point --kubelet-config-file (chart value kubelet.configFile) at the file that the kubelet's --config flag names.")
	case err != nil && e.Configz != "":
		return configCheck.fail(err.Error(), "Grant get on nodes/configz, and give the kubelet's CA with --kubelet-ca-file.")
	case err != nil && e.RelayDir != "":
		return configCheck.fail(err.Error(),
			"Correct that file on the node, or the chart values kubelet.configFile and kubelet.configDir, or set kubelet.configz.enabled.")
	case err != nil:
		return configCheck.fail(err.Error(), "Mount a valid kubelet configuration at --kubelet-config-file, or use --kubelet-configz=auto.")
	case e.Configz != "" || e.RelayDir != "" || e.TopologyPolicy != "" && e.TopologyScope != "":
		return configCheck.ok("read from " + policy.Source)
	case strings.HasSuffix(source, "//deleted"):
		return configCheck.warn(e.KubeletConfigFile+" is mounted as a single file, and the host's has since been replaced",
			"Restart the exporter's pod.")
	}
	return configCheck.warn("read from "+policy.Source+", but the kubelet may have flags or other drop-ins that override that",
		"Run the relay, as the chart does by default, or use --kubelet-configz=auto.")
}
