package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	wire "github.com/miekg/dns"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// markerPrefix makes the name of the TXT records that say whose a name's sets are, one for each type.
	markerPrefix = "_slipway."
	markerType   = "slipway/type"
	markerTTL    = 300
	exchangeTime = 10 * time.Second
	// clockFudge is the usual allowance, in seconds, for the server's clock.
	clockFudge = 300
)

// rfc2136 is a name on a server that takes signed updates.
type rfc2136 struct {
	order  publish.RecordRequest
	secret string
	// markers are all the TXT records at the marker's name.
	markers []wire.RR
}

func (r *rfc2136) name() string { return r.order.Record.FullName() + "." }

func (r *rfc2136) read(ctx context.Context) (sets []publish.RecordSet, id string, err error) {
	r.markers, err = r.lookUp(ctx, markerPrefix+r.name(), wire.TypeTXT)
	if err != nil {
		return nil, "", err
	}
	used, err := r.inUse(ctx, r.name())
	if err != nil {
		return nil, "", err
	}
	for _, kind := range []uint16{wire.TypeA, wire.TypeAAAA, wire.TypeCNAME} {
		var records []wire.RR
		if used {
			records, err = r.query(ctx, r.name(), kind)
			if err != nil {
				return nil, "", err
			}
		}
		_, labels := r.marker(wire.TypeToString[kind])
		set := publish.RecordSet{Type: wire.TypeToString[kind], Stale: publish.Epoch(labels) < r.order.Owner.Epoch, Conflict: publish.CheckOwnership(r.order.Owner, labels, "dns.name")}
		for _, record := range records {
			set.TTL, set.Values = int(record.Header().Ttl), append(set.Values, wire.Field(record, 1))
		}
		set.Values = publish.SortValues(set.Values)
		if len(records) > 0 || labels != nil {
			sets = append(sets, set)
		}
	}
	return sets, r.order.Record.Zone.Server, nil
}

// marker returns the index and the labels of the one for a type, or -1.
func (r *rfc2136) marker(kind string) (int, map[string]string) {
	for i, record := range r.markers {
		if txt, ok := record.(*wire.TXT); ok {
			labels := publish.ParseOwnerLabels(strings.Join(txt.Txt, ""))
			if labels[markerType] == kind {
				return i, labels
			}
		}
	}
	return -1, nil
}

func (r *rfc2136) lookUp(ctx context.Context, name string, kind uint16) ([]wire.RR, error) {
	used, err := r.inUse(ctx, name)
	if err != nil || !used {
		return nil, err
	}
	return r.query(ctx, name, kind)
}

// inUse asks with an update that has only a prerequisite, since a query would be answered by any wildcard.
func (r *rfc2136) inUse(ctx context.Context, name string) (bool, error) {
	message := r.update()
	message.NameUsed([]wire.RR{&wire.ANY{Hdr: wire.RR_Header{Name: name}}})
	answer, err := r.exchange(ctx, message, wire.RcodeNameError)
	return err == nil && answer.Rcode == wire.RcodeSuccess, err
}

func (r *rfc2136) query(ctx context.Context, name string, kind uint16) ([]wire.RR, error) {
	message := new(wire.Msg).SetQuestion(name, kind)
	message.RecursionDesired = false
	answer, err := r.exchange(ctx, message, wire.RcodeNameError)
	if err != nil {
		return nil, err
	}
	if !answer.Authoritative {
		return nil, fmt.Errorf("%s is no authority for it; it may be in a zone of its own", r.order.Record.Zone.Server)
	}
	return slices.DeleteFunc(answer.Answer, func(record wire.RR) bool {
		return record.Header().Rrtype != kind || !strings.EqualFold(record.Header().Name, name)
	}), nil
}

func (r *rfc2136) update() *wire.Msg { return new(wire.Msg).SetUpdate(r.order.Record.Zone.Name + ".") }

// write replaces a set and its marker in one update, which holds only if the name is still as it was read.
func (r *rfc2136) write(ctx context.Context, step publish.RecordStep) error {
	message, to := r.update(), step.To
	set := func(kind uint16) []wire.RR {
		return []wire.RR{&wire.ANY{Hdr: wire.RR_Header{Name: r.name(), Rrtype: kind}}}
	}
	markers := slices.Clone(r.markers)
	at, _ := r.marker(to.Type)
	if at >= 0 {
		// These calls change the records that they are given.
		message.Used(copies(r.markers))
		message.Remove(copies(r.markers[at : at+1]))
		markers = slices.Delete(markers, at, at+1)
	} else {
		message.RRsetNotUsed(slices.Concat(set(wire.StringToType[to.Type]), set(wire.TypeCNAME)))
	}
	message.RemoveRRset(set(wire.StringToType[to.Type]))
	for _, value := range to.Values {
		message.Insert([]wire.RR{r.address(value, to.TTL)})
	}
	if len(to.Values) > 0 {
		header := wire.RR_Header{Name: markerPrefix + r.name(), Rrtype: wire.TypeTXT, Ttl: markerTTL}
		markers = append(markers, &wire.TXT{Hdr: header, Txt: []string{publish.FormatOwnerLabels(r.order.Owner) + " " + markerType + "=" + to.Type}})
		message.Insert(copies(markers[len(markers)-1:]))
	}
	_, err := r.send(ctx, message, fence.Check)
	r.markers = markers
	return err
}

func (r *rfc2136) address(value string, ttl int) wire.RR {
	header := wire.RR_Header{Name: r.name(), Rrtype: wire.TypeA, Ttl: uint32(ttl)}
	if strings.Contains(value, ":") {
		header.Rrtype = wire.TypeAAAA
		return &wire.AAAA{Hdr: header, AAAA: net.ParseIP(value)}
	}
	return &wire.A{Hdr: header, A: net.ParseIP(value)}
}

func copies(records []wire.RR) (copied []wire.RR) {
	for _, record := range records {
		copied = append(copied, wire.Copy(record))
	}
	return copied
}

// exchange is send for a message that changes nothing.
func (r *rfc2136) exchange(ctx context.Context, message *wire.Msg, expected ...int) (*wire.Msg, error) {
	return r.send(ctx, message, context.Context.Err, expected...)
}

// send signs a message, and trusts only a signed answer. It fails on any code but success and the expected.
// It calls check once the connection is made, since making it can take seconds.
func (r *rfc2136) send(ctx context.Context, message *wire.Msg, check func(context.Context) error, expected ...int) (*wire.Msg, error) {
	zone := r.order.Record.Zone
	client := wire.Client{Net: "tcp", Timeout: exchangeTime, TsigSecret: map[string]string{zone.KeyName + ".": r.secret}}
	conn, err := client.DialContext(ctx, zone.Server)
	if err != nil {
		return nil, failure.Unreachable.Errorf("name server %s: %v", zone.Server, err)
	}
	defer conn.Close()
	if err := check(ctx); err != nil {
		return nil, err
	}
	message.SetTsig(zone.KeyName+".", zone.Algorithm+".", clockFudge, time.Now().Unix())
	answer, _, err := client.ExchangeWithConnContext(ctx, message, conn)
	if answer == nil || errors.As(err, new(net.Error)) {
		return nil, failure.Unreachable.Errorf("name server %s: %v", zone.Server, err)
	}
	signature, code := answer.IsTsig(), answer.Rcode
	switch {
	case signature != nil && signature.Error == wire.RcodeBadTime:
		return nil, fmt.Errorf("the clocks of name server %s and the worker are over 5 minutes apart; set them", zone.Server)
	case signature != nil && signature.Error != 0:
		return nil, credentials.Deny("name server %s refuses key %s (%s); check the name, algorithm and secret under tsig, and that the key may update %s",
			zone.Server, zone.KeyName, wire.RcodeToString[int(signature.Error)], zone.Name)
	case code == wire.RcodeNotAuth || code == wire.RcodeRefused || code == wire.RcodeNotZone:
		return nil, credentials.Deny("name server %s answers %s; check that it is the primary of %s, and lets key %s update it", zone.Server, wire.RcodeToString[code], zone.Name, zone.KeyName)
	case code == wire.RcodeServerFailure:
		return nil, failure.Unreachable.Errorf("name server %s answers SERVFAIL", zone.Server)
	case signature == nil || err != nil:
		return nil, fmt.Errorf("the answer of name server %s (%s) is not signed with key %s", zone.Server, wire.RcodeToString[code], zone.KeyName)
	case code == wire.RcodeYXRrset || code == wire.RcodeNXRrset:
		return nil, failure.NotReady.Errorf("someone else changed it at the same moment")
	case code != wire.RcodeSuccess && !slices.Contains(expected, code):
		return nil, fmt.Errorf("name server %s answers %s", zone.Server, wire.RcodeToString[code])
	}
	return answer, nil
}

// The zone is the name server's own business.
func (*rfc2136) open(context.Context, *publish.Outcome) error  { return nil }
func (*rfc2136) close(context.Context, *publish.Outcome) error { return nil }
