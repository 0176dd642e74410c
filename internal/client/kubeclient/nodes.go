package kubeclient

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// Nodes returns all nodes.
func (c *Client) Nodes(ctx context.Context) ([]kubestate.Node, error) {
	return listAll(ctx, c.api.CoreV1().Nodes(), func(page *corev1.NodeList) []kubestate.Node {
		return convertAll(page.Items, kubestate.FromNode)
	})
}

// FindNode tries the names in order, and returns the first node that exists.
func (c *Client) FindNode(ctx context.Context, names []string) (node kubestate.Node, exists bool, err error) {
	for _, name := range names {
		found, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return kubestate.Node{}, false, err
		}
		return kubestate.FromNode(found), true, nil
	}
	return kubestate.Node{}, false, nil
}

// NodeLabels returns the labels of every node, by node name.
func (c *Client) NodeLabels(ctx context.Context) (map[string]map[string]string, error) {
	nodes, err := listAll(ctx, c.api.CoreV1().Nodes(), func(page *corev1.NodeList) []corev1.Node { return page.Items })
	if err != nil {
		return nil, err
	}

	labels := make(map[string]map[string]string, len(nodes))
	for _, node := range nodes {
		labels[node.Name] = node.Labels
	}
	return labels, nil
}

// LabelNode sets these labels on a node, and leaves its other labels alone.
func (c *Client) LabelNode(ctx context.Context, name string, labels map[string]string) error {
	encoded, err := json.Marshal(labels)
	if err != nil {
		return err
	}
	return c.patchNode(ctx, name, fmt.Sprintf(`{"metadata": {"labels": %s}}`, encoded))
}

// Cordon makes a node unschedulable. A temporary cordon is annotated as such, and any other removes that annotation.
func (c *Client) Cordon(ctx context.Context, name string, isTemporary bool) error {
	return c.setUnschedulable(ctx, name, true, isTemporary)
}

// Uncordon makes a node schedulable.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return c.setUnschedulable(ctx, name, false, false)
}

func (c *Client) setUnschedulable(ctx context.Context, name string, isUnschedulable, isTemporary bool) error {
	annotation := "null" // In a merge patch, null removes a key.
	if isTemporary {
		annotation = `"true"`
	}
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}, "spec": {"unschedulable": %t}}`,
		kubestate.TemporaryCordonAnnotation, annotation, isUnschedulable)
	return c.patchNode(ctx, name, patch)
}

func (c *Client) patchNode(ctx context.Context, name, mergePatch string) error {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err := c.api.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(mergePatch), options)
	return err
}

// DeleteNode deletes a node. It is not an error if the node is already gone.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	err := c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	return ignoreNotFound(err)
}
