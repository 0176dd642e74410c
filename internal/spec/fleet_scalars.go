package spec

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
)

type oneLine string

func (l *oneLine) UnmarshalText(data []byte) error {
	*l = oneLine(data)
	if len(data) > 1024 || strings.ContainsFunc(string(data), unicode.IsControl) {
		return errors.New("keep this to one line of 1,024 bytes")
	}
	return nil
}

// argument is one word of a command, as typed.
type argument string

func (a *argument) UnmarshalText(data []byte) error {
	*a = argument(data)
	if len(data) > 4096 || slices.Contains(data, 0) {
		return errors.New("an argument holds up to 4 KiB, and no NUL character; put the command in a script")
	}
	return nil
}

type machineID string

func (m *machineID) UnmarshalText(data []byte) error {
	id, err := enrollment.ParseMachineID(string(data))
	*m = machineID(id)
	return err
}

type ipPrefix string

func (p *ipPrefix) UnmarshalText(data []byte) error {
	*p = ipPrefix(data)
	_, err := enrollment.ParsePrefix(string(data))
	return err
}

// namePrefix leaves room for a hyphen and a number.
type namePrefix string

func (p *namePrefix) UnmarshalText(data []byte) error {
	*p = namePrefix(strings.TrimSuffix(string(data), "-"))
	if len(*p) > maxPrefix || new(serverName).UnmarshalText([]byte(*p)) != nil {
		return fmt.Errorf("%q cannot start a name; use up to %d lower-case letters and digits, with hyphens between", data, maxPrefix)
	}
	return nil
}

type priority int

func (p *priority) UnmarshalText(data []byte) error {
	number, err := strconv.ParseInt(string(data), 10, 32)
	*p = priority(number)
	if err != nil {
		return fmt.Errorf("%q is not a priority; use a whole number", data)
	}
	return nil
}

type systemNumber int

func (n *systemNumber) UnmarshalText(data []byte) error {
	return parseRange(n, data, 1, math.MaxUint32, "an AS number")
}

type flakeRef string

func (r *flakeRef) UnmarshalText(data []byte) error {
	*r = flakeRef(data)
	if len(data) == 0 || data[0] == '-' || slices.Contains(data, '#') {
		return fmt.Errorf("%q is not a flake; write one like github:org/fleet/REVISION, and put what follows # in nixos_configuration", data)
	}
	return new(oneLine).UnmarshalText(data)
}

type storePath string

func (p *storePath) UnmarshalText(data []byte) error {
	*p = storePath(data)
	if !path.IsAbs(string(data)) {
		return fmt.Errorf("%q is not a store path; write one like /nix/store/HASH-nixos-system-web", data)
	}
	return new(oneLine).UnmarshalText(data)
}

type device string

func (d *device) UnmarshalText(data []byte) error {
	*d = device(data)
	if !strings.HasPrefix(string(data), "/dev/") || path.Clean(string(data)) != string(data) {
		return fmt.Errorf("%q is not a disk; write one like /dev/nvme0n1", data)
	}
	return new(oneLine).UnmarshalText(data)
}

// deviceID is a path, or a name in /dev/disk/by-id.
type deviceID string

func (d *deviceID) UnmarshalText(data []byte) error {
	*d = deviceID(data)
	return new(device).UnmarshalText([]byte(desired.InstallPlan{TargetDiskByID: string(data)}.Disk()))
}

type switchAction string

func (switchAction) choices() []string                  { return []string{"switch", "boot", "test", "dry-activate"} }
func (a *switchAction) UnmarshalText(data []byte) error { return choose(a, data) }
func (a switchAction) Schema() document.Schema          { return enumOf(a) }

type nodeState string

func (nodeState) choices() []string {
	return []string{"pending", "provisioning", "active", "failed", "draining"}
}
func (s *nodeState) UnmarshalText(data []byte) error { return choose(s, data) }
func (s nodeState) Schema() document.Schema          { return enumOf(s) }
