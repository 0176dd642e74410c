# Writes config.toml. JSON's strings, numbers and lists of those are also TOML. Every containerd since 1.3 reads version 2.
def cri: "plugins.\"io.containerd.grpc.v1.cri\"";

"version = 2",
"[\(cri)]",
((env.PARAM_CRI // "" | if . == "" then {} else fromjson end)
	+ (env.PARAM_SANDBOX_IMAGE // "" | if . == "" then {} else {sandbox_image: .} end)
	| to_entries[] | "\(.key | tojson) = \(.value | tojson)"),
"[\(cri).registry]",
"config_path = \"/etc/containerd/certs.d\"",
"[\(cri).containerd.runtimes.runc]",
"runtime_type = \"io.containerd.runc.v2\"",
"[\(cri).containerd.runtimes.runc.options]",
"SystemdCgroup = true"
