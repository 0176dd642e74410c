#!/bin/sh
# Goes back to the generation that install.sh found.
set -eu
PATH=$PATH:/run/current-system/sw/bin:/nix/var/nix/profiles/default/bin
profile=${PARAM_NIX_PROFILE:-/nix/var/nix/profiles/system} action=${PARAM_SWITCH_ACTION:-switch}

if [ ! -s tried-system ]; then
	echo "Nothing had been activated"
	exit
fi
read -r tried <tried-system
read -r previous <previous-system
if [ -z "$previous" ]; then
	echo "There is no generation before $tried to go back to" >&2
	exit 1
fi
case $action in switch | boot) nix-env --profile "$profile" --switch-generation "$(cat previous-generation)" ;; esac
"$previous/bin/switch-to-configuration" "$action"
echo "Went back from $tried to $previous"
