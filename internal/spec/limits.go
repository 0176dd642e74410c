package spec

import (
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// These limits keep every message and snapshot within Temporal's, and every script startable.
const (
	maxServers        = desired.MaxServers
	maxTasksPerServer = 200
	maxDependencies   = 64
	maxBarriers       = 500
	maxTransfers      = 64
	maxLabels         = 64
	maxRetries        = 100
	maxDuration       = 720 * time.Hour
	// Linux refuses to start a program with a variable over 128 KiB, or about 2 MiB in all.
	// MaxParamBytes also bounds a secret.
	MaxParamBytes     = 64 << 10
	maxTaskParamBytes = 512 << 10
	maxPlanParamBytes = 32 << 20
)
