// Package role grants the permissions that exporters run under.
package role

import (
	"context"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

// Role has the verbs on each kind.
type Role struct {
	Topologies, Nodes, Pods, Slices []string
	// OwnPodsClusterWide extends getting a pod and updating its status from the user's namespace to all.
	OwnPodsClusterWide bool
	// GetsNamespaces is for nfd-topology-updater, which makes its namespace the object's owner.
	GetsNamespaces bool
}

var listWatch = []string{"list", "watch"}

// Chart is this project's role.
func Chart() Role {
	return Role{Topologies: []string{"get", "list", "watch", "create", "update"}, Nodes: listWatch, Pods: listWatch}
}

// ChartForKAI is this project's role where it annotates pods.
func ChartForKAI() Role {
	r := Chart()
	r.Pods = []string{"list", "watch", "patch"}
	return r
}

// Upstream is the role in the manifests of upstream's exporter.
func Upstream() Role {
	return Role{Topologies: []string{"get", "list", "create", "update", "patch"}, Nodes: listWatch, OwnPodsClusterWide: true}
}

// Operator is the role that upstream's deployer and the numaresources-operator give.
func Operator() Role {
	return Role{Topologies: []string{"get", "list", "create", "update"}, Nodes: listWatch}
}

// AnyExporter is enough for this exporter and for others.
func AnyExporter() Role {
	read := []string{"get", "list", "watch"}
	return Role{Topologies: append(read, "create", "update", "patch"), Nodes: read, Pods: append(read, "patch"), OwnPodsClusterWide: true, GetsNamespaces: true}
}

// Grant gives the role to a user whose own namespace has the user's name, and returns that user's configuration once it holds.
func (r Role) Grant(ctx context.Context, plane *controlplane.ControlPlane, user string) (*rest.Config, error) {
	ownPod := []rbacv1.PolicyRule{rule("", "pods", "get"), rule("", "pods/status", "update")}
	rules := []rbacv1.PolicyRule{rule("topology.node.k8s.io", "noderesourcetopologies", r.Topologies...), rule("", "nodes", r.Nodes...)}
	if len(r.Pods) > 0 {
		rules = append(rules, rule("", "pods", r.Pods...))
	}
	if len(r.Slices) > 0 {
		rules = append(rules, rule("resource.k8s.io", "resourceslices", r.Slices...))
	}
	if r.GetsNamespaces {
		rules = append(rules, rule("", "namespaces", "get"))
	}
	if r.OwnPodsClusterWide {
		rules = append(rules, ownPod...)
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	meta, ownMeta, create := metav1.ObjectMeta{Name: user}, metav1.ObjectMeta{Name: ownPodRole(user)}, metav1.CreateOptions{}
	err := errors.Join(
		failure(plane.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: ownMeta, Rules: ownPod}, create)),
		failure(plane.RoleBindings(user).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref(ownMeta.Name)}, create)),
		failure(plane.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, create)),
		failure(plane.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref(user)}, create)),
	)
	if err != nil {
		return nil, fmt.Errorf("grant a role to %s: %w", user, err)
	}
	config, err := plane.ConfigFor(user)
	if err != nil {
		return nil, err
	}
	return config, awaitGrant(ctx, config, user)
}

// Revoke deletes what Grant made.
func Revoke(ctx context.Context, plane *controlplane.ControlPlane, user string) error {
	return errors.Join(
		plane.ClusterRoleBindings().Delete(ctx, user, metav1.DeleteOptions{}),
		plane.ClusterRoles().Delete(ctx, user, metav1.DeleteOptions{}),
		plane.RoleBindings(user).Delete(ctx, user, metav1.DeleteOptions{}),
		plane.ClusterRoles().Delete(ctx, ownPodRole(user), metav1.DeleteOptions{}),
	)
}

// awaitGrant waits for the authorizer's cache: an exporter that is refused starts without Pod objects.
func awaitGrant(ctx context.Context, config *rest.Config, namespace string) error {
	client, err := controlplane.NewClient(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, nodesErr := client.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
		_, podErr := client.Pods(namespace).Get(ctx, "absent", metav1.GetOptions{})
		return nodesErr == nil && apierrors.IsNotFound(podErr), nil
	})
}

func ownPodRole(user string) string { return user + "-own-pod" }

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func ref(clusterRole string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole}
}

func failure[T any](_ T, err error) error { return err }
