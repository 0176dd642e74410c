package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/client/kubeconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec"
)

func (g *gatherer) completeKubernetes(ctx context.Context) {
	k := g.Desired.Kubernetes
	if k != nil && k.ThroughBastion != nil {
		g.completeBastion(ctx, k.ThroughBastion, g.Kubernetes.Bastion)
	}
}

// ForConvergence returns a closed bundle with only what a convergence needs: no tasks, none of their
// secrets, and no SSH key but the tunnel's. Its error is a *document.Problems.
func ForConvergence(ctx context.Context, whole *spec.Spec, operator Operator) (*Bundle, error) {
	k := whole.Desired.Kubernetes
	s := &spec.Spec{Identity: whole.Identity, Kubernetes: whole.Kubernetes}
	s.Desired = desired.Cluster{Format: desired.Format, Name: whole.Cluster, Environment: whole.Environment, Kubernetes: k}
	var pinners []desired.Server
	hops := []string{k.ThroughServer}
	i := slices.Index(whole.Desired.ServerNames(), k.ThroughServer)
	if i >= 0 && whole.Desired.Servers[i].SSH.Bastion != nil {
		hops = append(hops, whole.Desired.Servers[i].SSH.Bastion.Server)
	}
	for i, server := range whole.Desired.Servers {
		if slices.Contains(hops, server.Name) {
			access := whole.SSHAccess[i]
			access.AuthorizedKeys = nil
			s.Desired.Servers, s.SSHAccess = append(s.Desired.Servers, desired.Server{Host: server.Host}), append(s.SSHAccess, access)
		} else if k.ThroughBastion != nil && server.SSH.Bastion != nil && server.SSH.Bastion.Address == k.ThroughBastion.Address && server.SSH.Bastion.Port == k.ThroughBastion.Port {
			pinners = append(pinners, desired.Server{Host: desired.Host{Name: server.Name, SSH: desired.SSH{Bastion: k.ThroughBastion}}})
		}
	}
	b, err := Gather(ctx, s, operator)
	if err != nil {
		return nil, err
	}
	// A server behind the bastion is needed only for the key that it has pinned.
	b.Desired.Servers = append(b.Desired.Servers, pinners[:min(len(pinners), 1)]...)
	if err := b.Finalize(nil); err != nil {
		return nil, err
	}
	b.Secrets = whole.Secrets
	return b, b.ReadKubernetes()
}

// ReadKubernetes adds the kubeconfig and the checks' secret headers to a closed bundle. Its error is a *document.Problems.
func (b *Bundle) ReadKubernetes() error {
	if !b.Desired.HasKubeconfig() {
		return nil
	}
	var problems document.Problems
	var err error
	k := b.Desired.Kubernetes
	source := b.Kubernetes.Kubeconfig
	if k.Kubeconfig.Output == nil {
		b.SecretValues[desired.KubeconfigSecret], err = b.readKubeconfig(source, k.Context)
		if err != nil {
			problems.Add(source.At, "%v", err)
		}
	}
	for _, name := range k.Gates.HeaderSecrets() {
		b.SecretValues[name], err = b.reader.Read(b.Secrets[name])
		if err == nil {
			err = spec.CheckHeaderValue(b.SecretValues[name])
		}
		if err != nil {
			problems.Add(b.Secrets[name].At, "%v", err)
		}
	}
	return problems.Err()
}

func (b *Bundle) readKubeconfig(source spec.Secret, context string) (string, error) {
	if source.Kind == "file" {
		_, err := os.Stat(source.Name)
		if errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("cannot read the kubeconfig: there is no %s; for one that a task makes, write kubeconfig: {output: TASK.NAME}", source.Name)
		}
		return kubeconfig.PackFiles([]string{source.Name}, context)
	}
	content, err := b.reader.Read(source)
	switch {
	case err != nil:
		return "", err
	case source.Kind == "sops":
		return kubeconfig.Pack([]byte(content), filepath.Dir(source.Name), context)
	case strings.ContainsAny(content, "\n{"):
		return kubeconfig.Pack([]byte(content), filepath.Dir(source.At.File), context)
	}
	// Like $KUBECONFIG, a variable may list files, of which not all need exist.
	paths := slices.DeleteFunc(filepath.SplitList(content), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	if len(paths) == 0 {
		return "", fmt.Errorf("the variable %s holds neither a kubeconfig nor the path of one; if it is base64, decode it", source.Name)
	}
	return kubeconfig.PackFiles(paths, context)
}
