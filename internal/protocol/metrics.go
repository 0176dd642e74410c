package protocol

import "go.temporal.io/sdk/client"

// Metrics records metrics. The alias lets workflows name the type, since they may not import Temporal's client.
type Metrics = client.MetricsHandler
