# The repository that Flux follows. $interval is an argument, and the other parameters come from the environment.
include "objects";

list(
	object("GitRepository"; "source.toolkit.fluxcd.io/v1"; "flux-system"; "flux-system") + {spec: (
		{url: env.PARAM_URL, ref: {branch: (env.PARAM_BRANCH // "main")}, interval: $interval}
		+ if (env.PARAM_PASSWORD // env.PARAM_IDENTITY // "") == "" then {} else {secretRef: {name: "flux-system"}} end
	)},
	object("Kustomization"; "kustomize.toolkit.fluxcd.io/v1"; "flux-system"; "flux-system") + {spec: {
		sourceRef: {kind: "GitRepository", name: "flux-system"}, path: (env.PARAM_PATH // "./"), prune: true, interval: "10m"
	}}
)
