package webprobe

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// Explain describes the error of a request that had the given timeout. It leaves out local ports and the current time,
// so that the text is the same for every attempt that fails in the same way.
func Explain(err error, timeout time.Duration) string {
	urlErr, isURLErr := errors.AsType[*url.Error](err)
	if isURLErr {
		err = urlErr.Err
	}
	dnsErr, isDNSErr := errors.AsType[*net.DNSError](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	invalidCert, isInvalidCert := errors.AsType[x509.CertificateInvalidError](err)
	untrustedCert, isUntrustedCert := errors.AsType[*tls.CertificateVerificationError](err)
	opErr, isOpErr := errors.AsType[*net.OpError](err)

	switch {
	case isDNSErr && dnsErr.IsNotFound:
		return dnsErr.Name + " is not in DNS"
	case isDNSErr:
		return "DNS gives no answer for " + dnsErr.Name
	case isNetErr && netErr.Timeout():
		return "no answer within " + text.Duration(timeout).String()
	case isInvalidCert && invalidCert.Reason == x509.Expired:
		return "TLS: the certificate has expired, or is not valid yet"
	case isUntrustedCert:
		return "TLS: " + strings.TrimPrefix(untrustedCert.Err.Error(), "x509: ")
	case isOpErr:
		return strings.TrimPrefix(opErr.Err.Error(), "connect: ")
	case errors.Is(err, io.EOF):
		return "the connection was closed without an answer"
	default:
		return err.Error()
	}
}
