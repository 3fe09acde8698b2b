// Package dryrun asks the API server which pod it would make of a template, so that LimitRanges, RuntimeClasses and
// the sidecars that webhooks inject count. It stores nothing. Start with Complete.
package dryrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// timeout bounds the calls for one template. A webhook may take 30 s.
const timeout = 45 * time.Second

// Complete replaces the template's pod by the one that the API server would create. core serves /api/v1.
// Where the server does not tell, the template gets a note or a doubt that says so.
func Complete(ctx context.Context, core rest.Interface, t *manifest.Template) error {
	if t.IsFromServer {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	created := new(corev1.Pod)
	err := core.Post().Namespace(t.Namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).Body(t.PodToCreate()).Do(ctx).Into(created)
	switch {
	case err == nil:
		t.UseCreatedPod(created)
		return nil
	case isUnauthorized(err):
		return completeByReading(ctx, core, t, "you may not create pods in the namespace "+t.Namespace)
	case apierrors.IsNotFound(err):
		return completeByReading(ctx, core, t, "the namespace "+t.Namespace+" does not exist")
	case errors.As(err, new(*apierrors.StatusError)):
		t.AddDoubt(fmt.Sprintf("whether the pod can be created at all, since the API server refused a dry run: %.600s", err))
		return nil
	}
	return fmt.Errorf("a dry run of the pod: %w", err)
}

// isUnauthorized tells a missing permission from the refusal of a quota or a policy. Only their messages differ.
func isUnauthorized(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource")
}

// completeByReading applies the LimitRanges and the RuntimeClass that the user may read, and names what is left out.
func completeByReading(ctx context.Context, core rest.Interface, t *manifest.Template, why string) error {
	leftOut := "what webhooks add, such as sidecars"
	ranges, err := get[corev1.LimitRangeList](ctx, core, path.Join("/api/v1/namespaces", t.Namespace, "limitranges"))
	if err != nil {
		leftOut = "the defaults of the namespace's LimitRanges, and " + leftOut
	} else if err := t.ApplyLimitRanges(ranges.Items); err != nil {
		return err
	}
	t.Notes = append(t.Notes, fmt.Sprintf("There was no dry run, since %s. The answer leaves out %s.", why, leftOut))
	if !t.LacksRuntimeClass() {
		return nil
	}
	// A class that cannot be read stays a doubt of the template.
	name := *t.Pod.Spec.RuntimeClassName
	if class, err := get[manifest.RuntimeClass](ctx, core, path.Join("/apis/node.k8s.io/v1/runtimeclasses", name)); err == nil {
		return t.ApplyRuntimeClass(class)
	}
	return nil
}

func get[T any](ctx context.Context, core rest.Interface, absPath string) (*T, error) {
	content, err := core.Get().AbsPath(absPath).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(content, value)
}
