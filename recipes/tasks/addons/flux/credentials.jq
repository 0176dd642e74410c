# What Flux opens the repository with. It is empty for a public one.
include "objects";

def given($name): env["PARAM_" + $name] | select(. != null and . != "");

secret("flux-system"; "flux-system"; [
	{password: given("PASSWORD"), username: (given("USERNAME") // "git")},
	{identity: (given("IDENTITY") + "\n"), known_hosts: given("KNOWN_HOSTS")}
] | add // {})
