# shellcheck shell=sh
# Supports only the private interfaces, and the addresses and routes that Slipway adds.
cd "$SIMHOST_ROOT/run" || exit
drop() {
	grep -qxF -- "$2" "$1" || exit 2
	grep -vxF -- "$2" "$1" >"$1.next"
	mv "$1.next" "$1"
}

# addresses [ADDRESS] lists one address, or all.
addresses() {
	awk -v only="${1-}" 'only == "" || $1 == only { print "2:", $3, ($1 ~ /:/ ? "inet6" : "inet"), $1, "scope global" }' \
		leased_addresses addresses
}

case $* in
"-o address show to "*) addresses "$5" ;;
"-o address show" | "-o -4 address show"*) addresses ;;
"address add "*) echo "$3 $4 $5" >>addresses ;;
"address del "*) drop addresses "$3 $4 $5" ;;
"-4 route show") sed /:/d routes leased_routes ;;
"-4 route show default") sed -n '/:/d; /^default /p' routes ;;
"-6 route show default") sed -n /:/p routes ;;
"-4 route show "*" via "*) shift 3 && awk -v route="$*" '$0 == route' routes ;;
"-4 route add "*) shift 3 && echo "$*" >>routes ;;
"-4 route del "*) shift 3 && drop routes "$*" ;;
*) exit 1 ;;
esac
