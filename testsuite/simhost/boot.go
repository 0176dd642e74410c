package simhost

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"strings"
)

// The stand-ins for system programs keep the kernel's state in these files, one entry a line. A boot resets them.
const (
	// MountsPath lists a device, a space and a mount point. The mount point is a symbolic link to the volume's files.
	MountsPath = "run/mounts"
	// BusyPath lists the mount points that umount reports as busy. Only tests write to it.
	BusyPath = "run/busy"
	// AddressesPath lists the addresses added with ip, such as "127.0.0.9/32 dev eth0".
	AddressesPath = "run/addresses"
	// RoutesPath lists the default routes and those added with ip, such as "default via 10.0.0.1 metric 1000".
	RoutesPath = "run/routes"
	// RulesPath lists the rules of iptables. Each line starts with the name of the table.
	RulesPath = "run/iptables"
	// ForwardingPath holds the value of net.ipv4.ip_forward, 0 or 1.
	ForwardingPath = "run/ip_forward"
)

// MachineIDPath is the machine ID's file. A boot writes a new ID if the file is empty or missing.
const MachineIDPath = "etc/machine-id"

func (m *Machine) boot() (err error) {
	if strings.TrimSpace(m.read(MachineIDPath)) == "" {
		id := make([]byte, 16)
		_, _ = rand.Read(id) // It never fails.
		err = m.write(MachineIDPath, hex.EncodeToString(id)+"\n")
	}

	routes := ""
	if !m.config.NoIPv4 {
		routes += "default via 172.31.1.1 dev eth0\n"
	}
	if !m.config.NoIPv6 {
		routes += "default via fe80::1 dev eth0\n"
	}
	kernelState := map[string]string{
		loadedKeyPath:  m.read(HostKeyPath),
		RoutesPath:     routes,
		ForwardingPath: "0\n",
		MountsPath:     "",
		BusyPath:       "",
		AddressesPath:  "",
		RulesPath:      "",
	}
	for path, content := range kernelState {
		err = errors.Join(err, m.write(path, content))
	}
	err = errors.Join(err, m.lease(m.links))

	units, _ := os.ReadDir(m.Path("etc/systemd/system/multi-user.target.wants"))
	if err == nil && (len(units) > 0 || m.read("etc/fstab") != "") {
		_ = m.shell("mount -a; systemctl default").Run() // A machine boots even if a mount or a unit fails.
	}
	return err
}

func (m *Machine) unmountAll() {
	for _, folder := range m.mountPoints() {
		if os.Remove(m.Path(folder)) == nil {
			_ = os.Mkdir(m.Path(folder), 0o755)
		}
	}
	_ = os.Truncate(m.Path(MountsPath), 0)
}

// mountPoints returns the current mount points, newest first.
func (m *Machine) mountPoints() (folders []string) {
	for line := range strings.Lines(m.read(MountsPath)) {
		_, folder, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		folders = append([]string{folder}, folders...)
	}
	return folders
}
