package spec

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/slipway/slipway/internal/base/document"
)

// The types in this file are single values that check themselves as they are decoded.

const (
	lowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"
	alphanumeric   = lowerAndDigits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// spelled reports whether s has up to 63 characters from ends, with those from inside allowed between.
func spelled(s, ends, inside string) bool {
	return s != "" && len(s) <= 63 && strings.Trim(s, ends+inside) == "" && strings.Trim(s, inside) == s
}

func isHostname(s, ends, inside string) bool {
	for part := range strings.SplitSeq(s, ".") {
		if !spelled(part, ends, inside) {
			return false
		}
	}
	return len(s) <= 253
}

// CheckClusterName returns why name cannot name a cluster, or nil.
func CheckClusterName(name string) error { return new(label).UnmarshalText([]byte(name)) }

// label is a name that must fit in a host name.
type label string

func (l *label) UnmarshalText(data []byte) error {
	*l = label(data)
	if !spelled(string(data), lowerAndDigits, "-") {
		return fmt.Errorf("%q is not a valid name; use up to 63 lower-case letters and digits, with hyphens between", data)
	}
	return nil
}

type serverName string

func (n *serverName) UnmarshalText(data []byte) error {
	*n = serverName(data)
	if len(data) > 63 || !isHostname(string(data), lowerAndDigits, "-") {
		return fmt.Errorf("%q is not a valid name; use up to 63 lower-case letters and digits, with hyphens or dots between", data)
	}
	return nil
}

type identifier string

func (i *identifier) UnmarshalText(data []byte) error {
	*i = identifier(data)
	if !spelled(string(data), alphanumeric, "-_.") {
		return fmt.Errorf("%q is not a valid name; use up to 63 letters and digits, with - _ or . between", data)
	}
	return nil
}

// keyword is an identifier whose case does not matter.
type keyword string

func (k *keyword) UnmarshalText(data []byte) error {
	*k = keyword(strings.ToLower(string(data)))
	return new(identifier).UnmarshalText(data)
}

type labelValue string

func (v *labelValue) UnmarshalText(data []byte) error {
	*v = labelValue(data)
	if len(data) > 0 && !spelled(string(data), alphanumeric, "-_.") {
		return fmt.Errorf("%q is not a valid label value; use up to 63 letters and digits, with - _ or . between", data)
	}
	return nil
}

func checkLabelKey(key string) error {
	prefix, name, prefixed := strings.Cut(key, "/")
	if !prefixed {
		prefix, name = "none", key
	}
	switch {
	case prefix == "slipway" || prefix == "hetzner.cloud":
		return fmt.Errorf("labels under %s/ are reserved; choose another prefix", prefix)
	case !isHostname(prefix, lowerAndDigits, "-") || !spelled(name, alphanumeric, "-_."):
		return fmt.Errorf("%q is not a valid label key; use up to 63 letters and digits, with - _ or . between, after an optional domain/", key)
	}
	return nil
}

type userName string

func (u *userName) UnmarshalText(data []byte) error {
	*u = userName(data)
	if !spelled(string(data), alphanumeric+"_$", `-.@\`) {
		return fmt.Errorf("%q is not a valid user name; use letters, digits and - _ . @", data)
	}
	return nil
}

type address string

func (a *address) UnmarshalText(data []byte) error {
	host := string(data)
	ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
	if err == nil {
		if ip.IsUnspecified() || ip.IsMulticast() {
			return fmt.Errorf("%s is not the address of one host", ip)
		}
		*a = address(ip.String())
		return nil
	}
	name := strings.TrimSuffix(host, ".")
	_, _, noPort := net.SplitHostPort(host)
	switch {
	case strings.Contains(host, "@"):
		return fmt.Errorf("%q holds a user; put that in ssh.user", host)
	case noPort == nil && !strings.Contains(host, "/"):
		return fmt.Errorf("%q holds a port; put that in ssh.port", host)
	case !isHostname(name, alphanumeric, "-_"), strings.Trim(name[strings.LastIndex(name, ".")+1:], "0123456789") == "":
		return fmt.Errorf("%q is neither an IP address nor a host name; write one like 192.0.2.10 or db.example.com", host)
	}
	*a = address(host)
	return nil
}

type hostPort string

func (h *hostPort) UnmarshalText(data []byte) error {
	*h = hostPort(data)
	host, number, err := net.SplitHostPort(string(data))
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT; write it like temporal.example.com:7233", data)
	}
	if err := new(address).UnmarshalText([]byte(host)); err != nil {
		return err
	}
	return new(port).UnmarshalText([]byte(number))
}

func parseRange[T ~int](target *T, data []byte, lowest, highest int, what string) error {
	number, err := document.ParseInt(string(data))
	if err != nil || number < lowest || number > highest {
		return fmt.Errorf("%q is not %s; use a whole number from %d to %d", data, what, lowest, highest)
	}
	*target = T(number)
	return nil
}

type port int

func (p *port) UnmarshalText(data []byte) error { return parseRange(p, data, 1, 65535, "a port") }

type positive int

func (p *positive) UnmarshalText(data []byte) error {
	return parseRange(p, data, 1, maxTasksPerServer, "a number of tasks")
}

type retries int

func (r *retries) UnmarshalText(data []byte) error {
	return parseRange(r, data, 0, maxRetries, "a number of retries")
}

// quorum is how many servers a dependency needs. Zero means all.
type quorum int

func (q *quorum) UnmarshalText(data []byte) error {
	switch strings.ToLower(string(data)) {
	case "all":
		*q = 0
	case "any":
		*q = 1
	default:
		return parseRange(q, data, 1, maxServers, "all, any or a number of servers")
	}
	return nil
}

type duration time.Duration

func (d *duration) UnmarshalText(data []byte) error {
	if _, err := strconv.ParseUint(string(data), 10, 32); err == nil && string(data) != "0" {
		return fmt.Errorf("%s has no unit; write %[1]ss for seconds or %[1]sm for minutes", data)
	}
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(data), " ", "")))
	switch {
	case err != nil:
		return fmt.Errorf("%q is not a duration; write it like 90s, 10m or 1h30m", data)
	case parsed <= 0 || parsed > maxDuration:
		return fmt.Errorf("%s is out of range; use more than 0 and at most 720h", data)
	}
	*d = duration(parsed)
	return nil
}

// localPath is a path on the operator's machine, relative to the file that names it.
type localPath string

func (p *localPath) UnmarshalText(data []byte) error {
	*p = localPath(data)
	if len(data) == 0 || strings.ContainsFunc(string(data), unicode.IsControl) {
		return errors.New("this is not a path; name a file, not its content")
	}
	return nil
}

type remotePath string

func (p *remotePath) UnmarshalText(data []byte) error {
	dir := string(data)
	rooted := strings.HasPrefix(dir, "/") || strings.HasPrefix(dir, "~/")
	if !rooted || len(dir) > 512 || strings.ContainsFunc(dir, unicode.IsControl) {
		return fmt.Errorf("%q is not a path on the host; start it with / or ~/, and keep it to one line of 512 bytes", dir)
	}
	root, rest, _ := strings.Cut(dir, "/")
	*p = remotePath(root + path.Clean("/"+rest))
	return nil
}

// fetchPath is a file on the host: absolute, under ~/, or relative to the task's folder.
type fetchPath string

func (p *fetchPath) UnmarshalText(data []byte) error {
	name := path.Base(string(data))
	*p = fetchPath(data)
	if strings.HasSuffix(string(data), "/") || name == "." || name == ".." || name == "~" || strings.ContainsFunc(string(data), unicode.IsControl) {
		return fmt.Errorf("%q does not name a file; list each file to fetch", data)
	}
	return nil
}

// folderName is NAME or CATEGORY/NAME.
type folderName string

func (n *folderName) UnmarshalText(data []byte) error {
	*n = folderName(data)
	category, name, nested := strings.Cut(string(data), "/")
	if !spelled(category, alphanumeric, "-_.") || nested && !spelled(name, alphanumeric, "-_.") {
		return fmt.Errorf("%q is not a task folder's name; write NAME or CATEGORY/NAME, and list other places in task_paths", data)
	}
	return nil
}

type fileMode string

func (m *fileMode) UnmarshalText(data []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(string(data), "0o"), 8, 12)
	if err != nil || len(data) < 3 {
		return fmt.Errorf("%q is not a file mode; write it in octal, like 0644", data)
	}
	*m = fileMode(fmt.Sprintf("%04o", bits))
	return nil
}

// batchSize is a count of servers or a percentage of them.
type batchSize struct{ count, percent int }

func (b *batchSize) UnmarshalText(data []byte) error {
	number, isPercent := strings.CutSuffix(string(data), "%")
	if isPercent {
		return parseRange(&b.percent, []byte(strings.TrimSpace(number)), 1, 100, "a percentage")
	}
	return parseRange(&b.count, data, 1, maxServers, "a percentage such as 25% or a number of servers")
}
