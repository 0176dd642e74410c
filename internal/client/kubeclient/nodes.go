package kubeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"

	"github.com/slipway/slipway/internal/base/text"
)

// passingCordon marks a cordon that is Slipway's to lift. It is a stored format.
const passingCordon = "slipway/cordoned-for-a-change"

// Machine is what a node says of itself.
type Machine struct {
	Name, Version, ProviderID, Boot string
	Cordoned                        bool
	// NotReady is empty for a node that is ready.
	NotReady string
	passing  bool
}

func machineOf(node *corev1.Node) Machine {
	info := node.Status.NodeInfo
	m := Machine{
		Name: node.Name, Version: strings.TrimPrefix(info.KubeletVersion, "v"), ProviderID: node.Spec.ProviderID, Boot: info.BootID,
		Cordoned: node.Spec.Unschedulable, NotReady: "its kubelet has not reported", passing: node.Annotations[passingCordon] != "",
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			m.NotReady = ""
		} else if condition.Type == corev1.NodeReady {
			m.NotReady = cmp.Or(condition.Message, m.NotReady)
		}
	}
	return m
}

// Machines lists the nodes.
func (c *Client) Machines(ctx context.Context) (machines []Machine, err error) {
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := c.api.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			machines = append(machines, machineOf(&page.Items[i]))
		}
		options.Continue = page.Continue
		if page.Continue == "" {
			return machines, nil
		}
	}
}

// Machine returns the node with the first of the names that one has, or one with no name.
func (c *Client) Machine(ctx context.Context, names []string) (Machine, error) {
	for _, name := range names {
		node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			return machineOf(node), nil
		} else if !apierrors.IsNotFound(err) {
			return Machine{}, err
		}
	}
	return Machine{}, nil
}

// Cordon sets or lifts a cordon. A passing one leaves be what a person has set.
func (c *Client) Cordon(ctx context.Context, m Machine, on, passing bool) error {
	if passing && m.Cordoned && !m.passing {
		return nil
	}
	mark := "null"
	if on && passing {
		mark = `"true"`
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"unschedulable": %t}}`, passingCordon, mark, on)
	_, err := c.api.CoreV1().Nodes().Patch(ctx, m.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// DeleteNode counts one that is gone already as deleted.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	err := c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// UnmanagedError is a drain that would lose pods for good.
type UnmanagedError string

func (e UnmanagedError) Error() string { return string(e) }

// Drain evicts a node's pods for at most a while, as kubectl drain does, and describes those that are left.
func (c *Client) Drain(ctx context.Context, node string, force bool, limit time.Duration) (left []string, err error) {
	said := &transcript{}
	helper := &drain.Helper{
		Ctx: ctx, Client: c.api, Force: force, GracePeriodSeconds: -1, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		Timeout: limit, EvictErrorRetryDelay: time.Second, Out: io.Discard, ErrOut: said,
	}
	pods, faults := helper.GetPodsForDeletion(node)
	if err := errors.Join(faults...); err != nil {
		if pods != nil && strings.Contains(err.Error(), "declare no controller") {
			_, names, _ := strings.Cut(err.Error(), "): ")
			return nil, UnmanagedError(names)
		}
		return nil, err
	}
	failure := helper.DeleteOrEvictPods(pods.Pods())
	if failure == nil {
		return nil, nil
	}
	pods, faults = helper.GetPodsForDeletion(node)
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	for _, pod := range pods.Pods() {
		why := "still stopping"
		if pod.DeletionTimestamp == nil {
			why = cmp.Or(said.refusal(pod), text.Line(failure.Error(), 150))
		}
		left = append(left, fmt.Sprintf("pod %s/%s (%s)", pod.Namespace, pod.Name, why))
	}
	return left, nil
}

// transcript is where the helper tells of refused evictions, from many goroutines.
type transcript struct {
	mutex sync.Mutex
	lines []string
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.lines = append(t.lines, string(line))
	return len(line), nil
}

func (t *transcript) refusal(pod corev1.Pod) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, line := range t.lines {
		if strings.Contains(line, strconv.Quote(pod.Name)) && strings.Contains(line, strconv.Quote(pod.Namespace)) && strings.Contains(line, "disruption budget") {
			return "its disruption budget allows no eviction"
		}
	}
	return ""
}
