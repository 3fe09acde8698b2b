//go:build e2e

package e2e

import (
	"testing"

	"github.com/k8stopologyawareschedwg/podfingerprint"
)

// dropInOption is set only in the kubelet's drop-in directory.
var dropInOption = map[string]string{"topologyManagerOptionPreferClosestNumaNodes": "true"}

func TestDefaultInstall(t *testing.T) {
	installChart(t)
	expectText(t, exporterLog(t), "tracking node resources")
	object := expectKubeletPolicy(t)
	expectAttributes(t, object, map[string]string{podfingerprint.AttributeMethod: podfingerprint.MethodWithExclusiveResources})
	expectAttributes(t, object, dropInOption)

	t.Run("every touch is acknowledged", testTouches)
	t.Run("the fingerprint follows pods", testFingerprint)
	t.Run("the numbers are the kubelet's", func(t *testing.T) {
		runMixedPods(t)
		awaitTruth(t)
		t.Run("through a kubelet restart", testKubeletRestart)
		t.Run("through a rolling restart", testRollingRestart)
	})
	t.Run("no credential can be read", testNoCredentials)
	t.Run("only its own object can be written", testOwnObjectOnly)
	t.Run("commands", testCommands)
	t.Run("the relay is confined", testRelayIsConfined)
	t.Run("a symlink leads nowhere", testSymlinkLeadsNowhere)
	t.Run("a stuck relay is shown and survived", testStuckRelay)
	t.Run("what a restarted kubelet restores is not offered", testPodEndsWhileKubeletIsDown)
	t.Run("the pods that a restart would kill are named", testPodScopeWaits)
	t.Run("the configuration in force is published", testConfigurationInForce)
}

// With no poll and no heartbeat, only events can explain a write here.
func TestEventsAlone(t *testing.T) {
	installChart(t, "notifyHostDir=/run/rte", "readinessGates=true", "resources.requests.cpu=0", "relay.resources.requests.cpu=0",
		"config.topologyExporter.sleepInterval=0s", "config.topologyExporter.heartbeatInterval=0s")
	expectKubeletPolicy(t)

	t.Run("the OCI hook is heard", testHook)
	t.Run("devices come and go with their plugin", testDevicePlugin)
	t.Run("an init container's CPUs are not offered", testLargeInitContainer)
	t.Run("only its own pod's status can be written", testOwnPodOnly)
	t.Run("a finished pod holds nothing", testFinishedPod)
	t.Run("a rollout's surge is named", testSurge)
	t.Run("an archive for a ticket", testGather)
	t.Run("a missing exporter is named", testExporterIsGone)
}

func TestInstallWithoutRelay(t *testing.T) {
	installChart(t, "relay.enabled=false")
	expectKubeletPolicy(t)
	runPods(t, largeInitPod())
	findings, err := try(t, "kubectl", execArgs(product, "doctor")...)
	if err == nil {
		t.Error("doctor passes, though an init container's CPUs are on offer")
	}
	save(t, "doctor.txt", findings)
	expectText(t, findings, "default/large-init", "Run the relay", "may have flags")
}

func TestConfigzInstall(t *testing.T) {
	if kubeletBefore(t, "1.33") {
		t.Skip("this kubelet does not know the permission nodes/configz")
	}
	installChart(t, "kubelet.configz.enabled=true")
	expectAttributes(t, expectKubeletPolicy(t), dropInOption)
	expectText(t, execInExporter(t, product, "doctor"), healthy)
}

func TestDeployerDaemonSet(t *testing.T) {
	installManifest(t, "deployer.yaml")
	expectKubeletPolicy(t)
	runPods(t, newPod("guaranteed", "cpu=2", "memory=128Mi"))
	execInExporter(t, "/bin/touch", "/host-run-rte/notify")
	awaitTruth(t)
	touchByExec(t, "/host-run-rte/notify")
}

func TestOperatorDaemonSet(t *testing.T) {
	installManifest(t, "operator.yaml")
	expectText(t, exporterLog(t), "tracking node resources")
	if owners := expectKubeletPolicy(t).OwnerReferences; len(owners) > 0 {
		t.Errorf("the object has owners, despite --add-nrt-owner=false: %v", owners)
	}
	runPods(t, newPod("guaranteed", "cpu=2", "memory=128Mi"))
	fingerprint := attribute(awaitTruth(t), podfingerprint.Attribute)

	touchByExec(t, notifyFile)
	expectText(t, execInExporter(t, "/bin/sh", "-c", `echo "$(</run/pfpstatus/worker-1)"`), fingerprint)
	restarts := kubectl(t, "get", "pods", "--namespace", namespace, "-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount}")
	if restarts != "0 0" {
		t.Errorf("the two containers restarted %s times", restarts)
	}
}
