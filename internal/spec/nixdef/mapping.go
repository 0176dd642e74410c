package nixdef

// mapping says where a value of the Nix definition goes in the spec. A value is copied as it is, unless its mapping has
// fields or entries.
type mapping struct {
	// to is the value's key in the spec, with dots between the levels. If it is empty, the fields go into the parent.
	to string
	// fields has the known keys of an attribute set that has fixed keys.
	fields fields
	// entries has the known keys of each value of an attribute set whose keys the user chooses.
	entries fields
}

// fields has the mapping of each known key of an attribute set.
type fields map[string]mapping

func definitionFields() fields {
	return fields{
		"name":          {to: "name"},
		"bootstrapNode": {to: "bootstrap_node"},
		"bootstrap":     {to: "bootstrap", fields: fields{"initialPeers": {to: "initial_peers"}}},
		"bgp":           {to: "bgp", fields: fields{"asn": {to: "asn"}}},
		"nodes":         {to: "servers", entries: nodeFields()},
		"deployer": {fields: fields{
			"clusterId":       {to: "cluster_id"},
			"environment":     {to: "environment"},
			"nodeClasses":     {to: "classes", entries: classFields()},
			"pools":           {to: "pools", entries: poolFields()},
			"enrollmentRules": {to: "enrollment.rules", entries: ruleFields()},
		}},
	}
}

func nodeFields() fields {
	return fields{
		"ip":            {to: "address"},
		"hostname":      {to: "hostname"},
		"role":          {to: "role"},
		"roles":         {to: "roles"},
		"labels":        {to: "labels"},
		"pool":          {to: "pool"},
		"nodeClass":     {to: "class"},
		"failureDomain": {to: "failure_domain"},
		"machineId":     {to: "machine_id"},
		"services":      {to: "services"},
		"metadata":      {to: "metadata"},
		"raftPort":      {to: "raft_port"},
		"apiPort":       {to: "api_port"},
		"nixProfile":    {to: "nix_profile"},
		"state":         {to: "state"},
		"installPlan":   installPlan(),
		"desiredSystem": {to: "desired_system", fields: fields{
			"nixosConfiguration": {to: "nixos_configuration"},
			"flakeRef":           {to: "flake_ref"},
			"storePath":          {to: "store_path"},
			"switchAction":       {to: "switch_action"},
			"healthCheckCommand": {to: "health_check_command"},
			"rollbackOnFailure":  {to: "rollback_on_failure"},
		}},
	}
}

func classFields() fields {
	return fields{
		"description": {to: "description"},
		"roles":       {to: "roles"},
		"labels":      {to: "labels"},
		"nixProfile":  {to: "nix_profile"},
		"installPlan": installPlan(),
	}
}

func poolFields() fields {
	return fields{
		"description": {to: "description"},
		"nodeClass":   {to: "class"},
		"minSize":     {to: "min"},
		"maxSize":     {to: "max"},
		"labels":      {to: "labels"},
	}
}

func ruleFields() fields {
	return fields{
		"priority":            {to: "priority"},
		"matchLabels":         {to: "match_labels"},
		"matchHostnamePrefix": {to: "match_hostname_prefix"},
		"matchIpPrefixes":     {to: "match_ip_prefixes"},
		"pool":                {to: "pool"},
		"nodeClass":           {to: "class"},
		"role":                {to: "role"},
		"labels":              {to: "labels"},
		"nixProfile":          {to: "nix_profile"},
		"services":            {to: "services"},
		"sshAuthorizedKeys":   {to: "ssh_authorized_keys"},
		"nodeIdPrefix":        {to: "node_id_prefix"},
		"installPlan":         installPlan(),
	}
}

func installPlan() mapping {
	return mapping{to: "install_plan", fields: fields{
		"nixosConfiguration": {to: "nixos_configuration"},
		"flakeRef":           {to: "flake_ref"},
		"diskoConfigPath":    {to: "disko_config_path"},
		"targetDisk":         {to: "target_disk"},
		"targetDiskById":     {to: "target_disk_by_id"},
	}}
}
