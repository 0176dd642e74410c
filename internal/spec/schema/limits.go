package schema

import "time"

// These limits keep every message and snapshot within Temporal's limit on payloads.
const (
	// MaxTasksPerServer is the most tasks that one server can have.
	MaxTasksPerServer = 200
	maxRetries        = 100
	maxDuration       = 720 * time.Hour
	maxHealActions    = 200
)

// MaxParamBytes limits a parameter or a secret. Linux refuses to start a program that has a variable over 128 KiB.
const MaxParamBytes = 64 << 10

// MaxNameLength is the longest that a host name, and most other names, can be.
const MaxNameLength = 63

// MaxNamePrefixLength leaves room in a name for a hyphen and a number.
const MaxNamePrefixLength = 56
