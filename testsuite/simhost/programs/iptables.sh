# shellcheck shell=sh
# Usage: iptables -w -t TABLE -A|-C|-D|-S RULE...
cd "$SIMHOST_ROOT/run" && [ "$1 $2" = "-w -t" ] || exit 2
table=$3 verb=$4
shift 4
case $verb in
-S) sed -n "s/^$table /-A /p" iptables ;;
-A) printf '%s\n' "$table $*" >>iptables ;;
-C) grep -qxF -- "$table $*" iptables ;;
-D)
	grep -qxF -- "$table $*" iptables || exit
	grep -vxF -- "$table $*" iptables >iptables.next
	mv iptables.next iptables
	;;
*) exit 2 ;;
esac
