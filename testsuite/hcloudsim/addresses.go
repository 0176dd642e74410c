package hcloudsim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

// A cloud's public addresses are one block of 4,096, between 127.16.0.0 and 127.215.255.255.
const (
	blocksPerOctet = 16
	blockCount     = 200 * blocksPerOctet
)

// reserveBlock returns the first address of a block that no other cloud has, trying the block at start first.
// The reservation is an abstract socket. Like the addresses, that belongs to the network namespace, and the kernel
// frees it even if the process is killed.
func reserveBlock(start int) (first netip.Addr, reservation net.Listener, err error) {
	for i := range blockCount {
		block := (start + i) % blockCount
		first = netip.AddrFrom4([4]byte{127, byte(16 + block/blocksPerOctet), byte(block % blocksPerOctet * 16), 1})
		reservation, err = new(net.ListenConfig).Listen(context.Background(), "unix", "@hcloudsim-"+first.String())
		if err == nil {
			return first, reservation, nil
		}
	}
	return first, nil, fmt.Errorf("reserving loopback addresses: %w", err)
}

func (c *Cloud) chooseAddresses() (err error) {
	if c.options.Provider != nil {
		c.firstIP = c.options.Provider.FirstIP()
		return nil
	}
	// The start is random, because the scripts of a cloud that was killed may still listen in its block.
	c.firstIP, c.reservation, err = reserveBlock(rand.IntN(blockCount))
	return err
}

func (c *Cloud) usedIPs() map[string]bool {
	used := map[string]bool{}
	for _, p := range c.projects {
		for _, s := range p.serversWithMachines() {
			used[s.machine.IP()] = true
		}
		for _, f := range p.floatingIPs {
			used[f.IP] = true
		}
		for _, b := range p.balancers {
			used[b.PublicNet.IPv4.IP] = true
		}
	}
	return used
}

// freeIP returns the lowest free address. As at Hetzner, the next server reuses the address of a deleted one.
func (c *Cloud) freeIP() netip.Addr {
	ip := c.firstIP
	used := c.usedIPs()
	for used[ip.String()] {
		ip = ip.Next()
	}
	return ip
}

// ipv6Prefix returns a prefix in the range that is reserved for documentation. Nothing listens there.
func ipv6Prefix(id int64) string {
	return netip.MustParseAddr(fmt.Sprintf("2001:db8:%x:%x::", id>>16, id&0xffff)).String()
}
