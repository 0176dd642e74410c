package livetest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// These assumptions are about what happens outside the API, so a Check settles each.
const (
	CloudInitRuns     = "Hetzner's images run cloud-init, which installs the keys of the user data."
	ImageHasPrograms  = "The images have runuser, and read /etc/sudoers.d and /etc/ssh/sshd_config.d."
	GzipIsDecoded     = "User data that is compressed with gzip and encoded as base64 reaches cloud-init unchanged."
	AddressIsLeased   = "A guest gets its private address as a /32, with a route through the network's first address."
	UbuntuHasNetworkd = "On Ubuntu, systemd-networkd configures the public interface."
	FloatingIPStays   = "On Ubuntu, a floating IP survives a restart of systemd-networkd."
	RouteStays        = "On Ubuntu, a private server's default route survives a restart of systemd-networkd."
	FloatingIPAnswers = "A floating IP works once it is an address of the public interface."
	InternetIsReached = "A private server reaches Hetzner's resolvers and the internet through the NAT server."
	BalancerForwards  = "A load balancer reaches a target at its private address, whatever the target's firewall says."
	ConnectionStays   = "A connection stays open when its target is removed from a load balancer."
)

// Check is the outcome of testing an assumption outside the API.
type Check struct {
	Assumption string `json:"assumption"`
	Holds      bool   `json:"holds"`
	Output     string `json:"output"`
}

// checked returns an assumption that the transcript's checks settle.
func checked(text string) assumption {
	return assumption{text, func(t timeline, seen *evidence) {
		for _, e := range t.exchanges {
			if e.Check != nil && e.Check.Assumption == text {
				seen.expect(e.Check.Holds, "%s", strings.Join(strings.Fields(e.Check.Output), " "))
			}
		}
	}}
}

// Note adds the outcome of a check to the transcript.
func (r *Recorder) Note(check Check) {
	check.Output = redactText(strings.TrimSpace(check.Output), r.config.Token)
	r.record(Entry{Began: time.Now(), Check: &check})
}

func (r *Recorder) noteOutcome(assumption, success string, err error) {
	if err != nil {
		r.Note(Check{Assumption: assumption, Output: err.Error()})
		return
	}
	r.Note(Check{Assumption: assumption, Holds: true, Output: success})
}

// CheckSSH notes that an assumption holds if an SSH server answers at an address.
func (r *Recorder) CheckSSH(ctx context.Context, assumption, address string) {
	conn, err := r.dialSSH(ctx, address)
	r.noteOutcome(assumption, "SSH answers", err)
	if err == nil {
		_ = conn.Close() // Nothing has been sent.
	}
}

// replyTimeout limits each exchange with an SSH server.
const replyTimeout = 20 * time.Second

// sshConn is a connection on which an SSH server has sent its version, and waits for the client's.
type sshConn struct {
	net.Conn
	reader *bufio.Reader
}

// dialSSH tries again for a while, since a server or a target may still be coming up.
func (r *Recorder) dialSSH(ctx context.Context, address string) (conn sshConn, err error) {
	var lastErr error
	answers := func(ctx context.Context) (bool, error) {
		conn, lastErr = readVersion(ctx, address)
		return lastErr == nil, nil
	}
	if wait.PollUntilContextTimeout(ctx, r.config.Interval, 3*time.Minute, true, answers) != nil {
		return conn, fmt.Errorf("no SSH server answers: %w", lastErr)
	}
	return conn, nil
}

func readVersion(ctx context.Context, address string) (sshConn, error) {
	socket, err := (&net.Dialer{Timeout: replyTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return sshConn{}, err
	}
	conn := sshConn{Conn: socket, reader: bufio.NewReader(socket)}
	_ = conn.SetDeadline(time.Now().Add(replyTimeout)) // On a closed connection, the read fails too.
	version, err := conn.reader.ReadString('\n')
	if err == nil && !strings.HasPrefix(version, "SSH-") {
		err = fmt.Errorf("the greeting is %q", version)
	}
	if err != nil {
		_ = conn.Close() // Nothing has been sent.
	}
	return conn, err
}

// checkOpen sends the client's version, which the server answers with its algorithms.
func (c sshConn) checkOpen() error {
	_ = c.SetDeadline(time.Now().Add(replyTimeout)) // On a closed connection, the write fails too.
	if _, err := fmt.Fprint(c, "SSH-2.0-probe\r\n"); err != nil {
		return err
	}
	_, err := c.reader.ReadByte()
	return err
}
