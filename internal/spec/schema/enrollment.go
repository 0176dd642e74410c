package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/enrollment"
)

// Enrollment is the enrollment section, which lets machines phone home.
type Enrollment struct {
	URL   document.Value[WebURL]       `key:"url"`
	Rules document.Map[EnrollmentRule] `key:"rules"`
}

// EnrollmentRule matches machines that phone home, and says what kind of server they become.
type EnrollmentRule struct {
	Priority       document.Value[Priority]                    `key:"priority"`
	MatchLabels    document.Map[string]                        `key:"match_labels"`
	HostnamePrefix document.Value[OneLine]                     `key:"match_hostname_prefix"`
	IPPrefixes     []IPPrefix                                  `key:"match_ip_prefixes"`
	Pool           document.Value[string]                      `key:"pool"`
	Class          document.Value[string]                      `key:"class"`
	AuthorizedKeys document.Value[[]document.Value[LocalPath]] `key:"ssh_authorized_keys"`
	NodeIDPrefix   document.Value[NamePrefix]                  `key:"node_id_prefix"`
	Traits
}

// MachineID identifies a machine, as /etc/machine-id does.
type MachineID string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MachineID) UnmarshalText(data []byte) error {
	id, err := enrollment.ParseMachineID(string(data))
	*m = MachineID(id)
	return err
}

// IPPrefix is a range of addresses that a rule matches, as it was written.
type IPPrefix string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *IPPrefix) UnmarshalText(data []byte) error {
	*p = IPPrefix(data)
	_, err := enrollment.ParsePrefix(string(data))
	return err
}

// NamePrefix starts the names of enrolled machines. Slipway adds a hyphen and a number.
type NamePrefix string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *NamePrefix) UnmarshalText(data []byte) error {
	prefix := strings.TrimSuffix(string(data), "-")
	*p = NamePrefix(prefix)
	if len(prefix) > MaxNamePrefixLength || Validate[ServerName](prefix) != nil {
		return fmt.Errorf("%q cannot start a name; use up to %d lower-case letters and digits, with hyphens between",
			data, MaxNamePrefixLength)
	}
	return nil
}

// Priority orders the rules, with the highest first. It may be negative.
type Priority int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Priority) UnmarshalText(data []byte) error {
	number, err := strconv.ParseInt(string(data), 10, 32)
	*p = Priority(number)
	if err != nil {
		return fmt.Errorf("%q is not a priority; use a whole number", data)
	}
	return nil
}
