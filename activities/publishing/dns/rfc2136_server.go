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
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	exchangeTimeout = 10 * time.Second
	// tsigFudge is the usual allowance, in seconds, for the difference between two clocks.
	tsigFudge = 300
)

// nameServer is a client for the primary of a zone. It signs every message with TSIG, and trusts only signed answers.
type nameServer struct {
	zone   desired.DNSZone
	secret string
}

func (s nameServer) newUpdate() *wire.Msg { return new(wire.Msg).SetUpdate(s.zone.Name + ".") }

// lookUp returns the records that exist at exactly this name, by type.
func (s nameServer) lookUp(ctx context.Context, name string, types ...uint16) (map[uint16][]wire.RR, error) {
	records := map[uint16][]wire.RR{}
	exists, err := s.nameExists(ctx, name)
	if err != nil || !exists {
		return records, err
	}

	for _, rrtype := range types {
		records[rrtype], err = s.query(ctx, name, rrtype)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// nameExists sends an update that has only a prerequisite. A query would not do, since a wildcard answers it too.
func (s nameServer) nameExists(ctx context.Context, name string) (bool, error) {
	update := s.newUpdate()
	update.NameUsed([]wire.RR{&wire.ANY{Hdr: wire.RR_Header{Name: name}}})

	answer, err := s.read(ctx, update)
	if err != nil {
		return false, err
	}
	return answer.Rcode == wire.RcodeSuccess, nil
}

// holdsExactly reports whether the zone has these records, and no others of their name and type. Unlike a query, it
// also sees records that the zone does not serve.
func (s nameServer) holdsExactly(ctx context.Context, records []wire.RR) (bool, error) {
	update := s.newUpdate()
	update.Used(copyRecords(records...))

	answer, err := s.read(ctx, update, wire.RcodeNXRrset)
	if err != nil {
		return false, err
	}
	return answer.Rcode == wire.RcodeSuccess, nil
}

func newQuestion(name string, rrtype uint16) *wire.Msg {
	question := new(wire.Msg).SetQuestion(name, rrtype)
	question.RecursionDesired = false
	return question
}

func (s nameServer) query(ctx context.Context, name string, rrtype uint16) ([]wire.RR, error) {
	answer, err := s.read(ctx, newQuestion(name, rrtype))
	if err != nil {
		return nil, err
	}
	if !answer.Authoritative {
		return nil, fmt.Errorf("name server %s is not authoritative for it; check whether it is in a zone of its own",
			s.zone.Server)
	}

	return recordsAt(answer, name, rrtype), nil
}

// recordsAt leaves out the rest of an answer for an alias, which is the CNAME and the records of its target.
func recordsAt(answer *wire.Msg, name string, rrtype uint16) []wire.RR {
	return slices.DeleteFunc(slices.Clone(answer.Answer), func(record wire.RR) bool {
		return record.Header().Rrtype != rrtype || !strings.EqualFold(record.Header().Name, name)
	})
}

// read sends a message that changes nothing. The answer's code is success, says that the name does not exist, or is one
// of otherCodes.
func (s nameServer) read(ctx context.Context, message *wire.Msg, otherCodes ...int) (*wire.Msg, error) {
	return s.exchange(ctx, message, context.Context.Err, append(otherCodes, wire.RcodeSuccess, wire.RcodeNameError)...)
}

// write sends an update, unless this worker has lost the activity.
func (s nameServer) write(ctx context.Context, update *wire.Msg) error {
	_, err := s.exchange(ctx, update, fence.Check, wire.RcodeSuccess)
	return err
}

// exchange fails unless the answer has one of the expected codes.
// It calls check after connecting, and not before, since connecting can take seconds.
func (s nameServer) exchange(
	ctx context.Context, message *wire.Msg, check func(context.Context) error, expectedCodes ...int,
) (*wire.Msg, error) {
	keyName := s.zone.KeyName + "."
	client := wire.Client{Net: "tcp", Timeout: exchangeTimeout, TsigSecret: map[string]string{keyName: s.secret}}
	conn, err := client.DialContext(ctx, s.zone.Server)
	if err != nil {
		return nil, failure.Unreachable.Errorf("name server %s: %v", s.zone.Server, err)
	}
	defer conn.Close()

	if err := check(ctx); err != nil {
		return nil, err
	}

	message.SetTsig(keyName, s.zone.Algorithm+".", tsigFudge, time.Now().Unix())
	answer, _, err := client.ExchangeWithConnContext(ctx, message, conn)
	_, isNetworkError := errors.AsType[net.Error](err)
	if answer == nil || isNetworkError {
		return nil, failure.Unreachable.Errorf("name server %s: %v", s.zone.Server, err)
	}

	// An error that comes with an answer means that its signature did not verify.
	verified := err == nil && answer.IsTsig() != nil
	if err := s.classify(answer, verified, expectedCodes); err != nil {
		return nil, err
	}
	return answer, nil
}

// classify checks for refusals before it checks the signature, since a server cannot sign with a key that it rejects.
func (s nameServer) classify(answer *wire.Msg, verified bool, expectedCodes []int) error {
	zone := s.zone
	code := answer.Rcode
	codeName := wire.RcodeToString[code]
	isRefusal := code == wire.RcodeNotAuth || code == wire.RcodeRefused || code == wire.RcodeNotZone

	tsigCode := wire.RcodeSuccess
	signature := answer.IsTsig()
	if signature != nil {
		tsigCode = int(signature.Error)
	}

	switch {
	case tsigCode == wire.RcodeBadTime:
		return fmt.Errorf("the clocks of name server %s and the worker are over 5 minutes apart; set them", zone.Server)
	case tsigCode != wire.RcodeSuccess:
		return credentials.Denied("name server %s refuses key %s (%s); "+
			"check the name, algorithm and secret under tsig, and that the key may update %s",
			zone.Server, zone.KeyName, wire.RcodeToString[tsigCode], zone.Name)
	case slices.Contains(expectedCodes, code) && (verified || isRefusal):
		return nil
	case code == wire.RcodeRefused:
		return credentials.Denied("name server %s answers REFUSED; check that it is the primary of %s, and lets key %s "+
			"update it from the worker's address (PowerDNS: dnsupdate and allow-dnsupdate-from)",
			zone.Server, zone.Name, zone.KeyName)
	case isRefusal:
		return credentials.Denied("name server %s answers %s; "+
			"check that it is the primary of %s, and lets key %s update it",
			zone.Server, codeName, zone.Name, zone.KeyName)
	case code == wire.RcodeServerFailure:
		return failure.Unreachable.Errorf("name server %s answers SERVFAIL", zone.Server)
	case !verified:
		return fmt.Errorf("the answer of name server %s (%s) is not signed with key %s",
			zone.Server, codeName, zone.KeyName)
	case code == wire.RcodeYXRrset || code == wire.RcodeNXRrset:
		return failure.NotReady.Errorf("someone else changed it at the same moment")
	default:
		return fmt.Errorf("name server %s answers %s", zone.Server, codeName)
	}
}
