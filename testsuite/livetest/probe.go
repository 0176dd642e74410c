package livetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/testsuite/simhost"
)

const (
	// ProbeLabel is the label of what Probe creates. Its value is the name that Probe was given.
	ProbeLabel = "slipway-probe"

	probeTimeout    = 20 * time.Minute
	deletionTimeout = 5 * time.Minute

	// probeSSHPort is one on which a simulated server can listen without root. probeUserData moves SSH to it.
	probeSSHPort  = 2222
	probeUserData = "#cloud-config\nwrite_files: [{path: /etc/ssh/sshd_config.d/port.conf, content: Port 2222}]"
)

// Probe creates one server with a network, a firewall, a volume and a load balancer, resizes it, and deletes all of
// them. On the way it repeats requests, and does not wait before it deletes. Only the transcript keeps the answers to
// those, since any answer is a result.
func (r *Recorder) Probe(ctx context.Context, name string) error {
	p := &probe{
		recorder: r,
		api:      r.api(probeClient),
		interval: r.config.Interval,
		name:     name + "-probe",
		labels:   map[string]string{ProbeLabel: name},
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	steps := []func(context.Context) error{
		p.createAttachments, p.createServer, p.createBalancer, p.addTarget, p.removeTarget, p.resize, p.deleteServer,
	}
	var err error
	for _, step := range steps {
		err = step(limited)
		if err != nil {
			break
		}
	}
	return errors.Join(err, p.deleteAll(context.WithoutCancel(ctx)))
}

type probe struct {
	recorder *Recorder
	api      *hcloud.Client
	interval time.Duration
	name     string
	labels   map[string]string

	// options collects the attachments for the server, as they are created.
	options  hcloud.ServerCreateOpts
	server   *hcloud.Server
	balancer *hcloud.LoadBalancer
}

func (p *probe) createAttachments(ctx context.Context) error {
	// Without a key, Hetzner would mail a root password to the project's owner.
	_, public, err := simhost.NewKey()
	if err != nil {
		return err
	}
	key, _, err := p.api.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: p.name, Labels: p.labels, PublicKey: public})
	if err != nil {
		return err
	}
	p.options.SSHKeys = []*hcloud.SSHKey{key}

	addresses := &net.IPNet{IP: net.IPv4(10, 9, 0, 0), Mask: net.CIDRMask(24, 32)}
	network, _, err := p.api.Network.Create(ctx, hcloud.NetworkCreateOpts{
		Name:    p.name,
		Labels:  p.labels,
		IPRange: addresses,
		Subnets: []hcloud.NetworkSubnet{{Type: "cloud", IPRange: addresses, NetworkZone: "eu-central"}},
	})
	if err != nil {
		return err
	}
	p.options.Networks = []*hcloud.Network{network}

	firewall, _, err := p.api.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: p.name, Labels: p.labels})
	if err != nil {
		return err
	}
	p.options.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *firewall.Firewall}}

	p.options.Location = &hcloud.Location{Name: "fsn1"}
	volume, _, err := p.api.Volume.Create(ctx, hcloud.VolumeCreateOpts{
		Name:     p.name,
		Labels:   p.labels,
		Size:     10,
		Location: p.options.Location,
	})
	if err != nil {
		return err
	}
	p.options.Volumes = []*hcloud.Volume{volume.Volume}
	return p.api.Action.WaitFor(ctx, append(firewall.Actions, volume.Action)...)
}

func (p *probe) createServer(ctx context.Context) error {
	p.options.Name = p.name
	p.options.Labels = p.labels
	p.options.ServerType = &hcloud.ServerType{Name: "cx23"}
	p.options.Image = &hcloud.Image{Name: "debian-12"}
	p.options.UserData = probeUserData
	created, _, err := p.api.Server.Create(ctx, p.options)
	if err != nil {
		return err
	}
	p.server = created.Server

	again := hcloud.ServerAttachToNetworkOpts{Network: p.options.Networks[0]}
	_, _, _ = p.api.Server.AttachToNetwork(ctx, p.server, again)
	if err := p.await(ctx, append(created.NextActions, created.Action)...); err != nil {
		return err
	}
	_, err = p.api.Server.Action.AllFor(ctx, p.server, hcloud.ActionListOpts{})
	return err
}

// await waits for some actions, and then reads the server, so that the transcript shows what they have left.
func (p *probe) await(ctx context.Context, actions ...*hcloud.Action) error {
	if err := p.api.Action.WaitFor(ctx, actions...); err != nil {
		return err
	}
	_, _, err := p.api.Server.GetByID(ctx, p.server.ID)
	return err
}

func (p *probe) resize(ctx context.Context) error {
	stop, _, err := p.api.Server.Poweroff(ctx, p.server)
	if err != nil {
		return err
	}
	if err := p.await(ctx, stop); err != nil {
		return err
	}

	change := hcloud.ServerChangeTypeOpts{ServerType: &hcloud.ServerType{Name: "cx33"}}
	resize, _, err := p.api.Server.ChangeType(ctx, p.server, change)
	if err != nil {
		return err
	}
	_, _, _ = p.api.Server.GetByID(ctx, p.server.ID)
	_, _, _ = p.api.Server.ChangeType(ctx, p.server, change)
	return p.await(ctx, resize)
}

func (p *probe) deleteServer(ctx context.Context) error {
	if _, _, err := p.api.Server.DeleteWithResult(ctx, p.server); err != nil {
		return err
	}
	_, _, _ = p.api.Server.GetByID(ctx, p.server.ID)
	from := []hcloud.FirewallResource{{Type: "server", Server: &hcloud.FirewallResourceServer{ID: p.server.ID}}}
	_, _, _ = p.api.Firewall.RemoveResources(ctx, &p.options.Firewalls[0].Firewall, from)
	p.server = nil
	return nil
}

// deleteAll deletes whatever has been created. It tries all of it at once, to show when each attachment is free.
func (p *probe) deleteAll(ctx context.Context) error {
	var paths []string
	if p.server != nil {
		paths = append(paths, fmt.Sprint("/servers/", p.server.ID))
	}
	if p.balancer != nil {
		paths = append(paths, fmt.Sprint("/load_balancers/", p.balancer.ID))
	}
	for _, key := range p.options.SSHKeys {
		paths = append(paths, fmt.Sprint("/ssh_keys/", key.ID))
	}
	for _, network := range p.options.Networks {
		paths = append(paths, fmt.Sprint("/networks/", network.ID))
	}
	for _, attached := range p.options.Firewalls {
		paths = append(paths, fmt.Sprint("/firewalls/", attached.Firewall.ID))
	}
	for _, volume := range p.options.Volumes {
		paths = append(paths, fmt.Sprint("/volumes/", volume.ID))
	}

	failures := make([]error, len(paths))
	var deletions sync.WaitGroup
	for i, path := range paths {
		deletions.Go(func() { failures[i] = p.deleteOnceFree(ctx, path) })
	}
	deletions.Wait()
	return errors.Join(failures...)
}

func (p *probe) deleteOnceFree(ctx context.Context, path string) error {
	var refusal error
	isGone := func(ctx context.Context) (bool, error) {
		request, err := p.api.NewRequest(ctx, http.MethodDelete, path, nil)
		if err != nil {
			return false, err
		}
		_, refusal = p.api.Do(request, nil)
		return refusal == nil || hcloud.IsError(refusal, hcloud.ErrorCodeNotFound), nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 2*p.interval, deletionTimeout, true, isGone); err != nil {
		return fmt.Errorf("%s is left, and must be deleted by hand: %w", path, errors.Join(err, refusal))
	}
	return nil
}
