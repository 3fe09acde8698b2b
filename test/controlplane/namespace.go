package controlplane

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreateNamespace makes a namespace with the default ServiceAccount, without which the API server admits no pod.
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	_, err := c.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		_, err = c.ServiceAccounts(name).Create(ctx, account, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("create namespace %s: %w", name, err)
	}
	return nil
}

// DeleteNamespace stands in for the namespace controller: it removes the namespace with its Pods and ServiceAccounts.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	if err := c.Pods(name).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}); err != nil {
		return fmt.Errorf("delete the pods of %s: %w", name, err)
	}
	if err := c.ServiceAccounts(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return fmt.Errorf("delete the service accounts of %s: %w", name, err)
	}
	if err := c.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("delete namespace %s: %w", name, err)
	}
	namespace, err := c.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("get namespace %s: %w", name, err)
	}
	namespace.Spec.Finalizers = nil
	return c.core.Put().Resource("namespaces").Name(name).SubResource("finalize").Body(namespace).Do(ctx).Error()
}
