package cluster

// Converge waits for Kubernetes' gates. It has a plan, which never becomes the cluster's, and touches no server.
const Converge Operation = "converge"

// CarriesDesired reports whether the operation brings a plan along, and so can be a cluster's first.
func (o Operation) CarriesDesired() bool { return o.WorksFromDesired() || o == Converge }
