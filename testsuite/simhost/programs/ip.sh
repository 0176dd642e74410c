# shellcheck shell=sh
# Supports only added addresses and default routes.
cd "$SIMHOST_ROOT/run" || exit
drop() {
	grep -qxF -- "$2" "$1" || exit 2
	grep -vxF -- "$2" "$1" >"$1.next"
	mv "$1.next" "$1"
}
case $* in
"-o address show to "*) awk -v address="$5" '$1 == address { print "2:", $3, "inet", $1 }' addresses ;;
"address add "*) echo "$3 $4 $5" >>addresses ;;
"address del "*) drop addresses "$3 $4 $5" ;;
"-4 route show default") sed /:/d routes ;;
"-6 route show default") sed -n /:/p routes ;;
"-4 route show default via "*) shift 3 && awk -v route="$*" '$0 == route' routes ;;
"-4 route add default "*) shift 3 && echo "$*" >>routes ;;
"-4 route del default "*) shift 3 && drop routes "$*" ;;
*) exit 1 ;;
esac
