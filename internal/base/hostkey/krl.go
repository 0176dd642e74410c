package hostkey

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // The format of a KRL is defined with this hash, among others.
	"crypto/sha256"
	"errors"
	"math/big"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"
)

// KRL is a key revocation list as ssh-keygen -k writes it. OpenSSH describes the format in PROTOCOL.krl.
type KRL []byte

const (
	krlMagic         = "SSHKRL\n\x00"
	krlFormatVersion = 1
)

// The types of a KRL's sections.
const (
	sectionCertificates = 1
	sectionKeys         = 2
	sectionSHA1         = 3
	sectionSignature    = 4
	sectionSHA256       = 5
)

// The types of the subsections of a section for certificates.
const (
	subsectionSerials      = 0x20
	subsectionSerialRange  = 0x21
	subsectionSerialBitmap = 0x22
	subsectionKeyIDs       = 0x23
)

var errBadKRL = errors.New("it is a damaged key revocation list, or one of a newer kind")

// ParseRevoked parses a file that RevokedHostKeys names. That is either a KRL, or one public key on each line.
func ParseRevoked(content []byte) (Trust, error) {
	if bytes.HasPrefix(content, []byte(krlMagic)) {
		// Looking for an empty certificate reads every section, and so finds any damage.
		_, err := KRL(content).lists(nil, &ssh.Certificate{})
		return Trust{KRL: content}, err
	}

	var trust Trust
	for line := range bytes.Lines(content) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		key, err := Key(line).Parse()
		if err != nil {
			return Trust{}, errors.New("it has a line that is no public key")
		}
		trust.Revoked = append(trust.Revoked, PlainKeyOf(key))
	}
	return trust, nil
}

// Revokes reports whether the list has the key. For a certificate it also looks for the certified key and for the
// authority. A damaged list revokes every key.
func (k KRL) Revokes(presented ssh.PublicKey) bool {
	if len(k) == 0 {
		return false
	}
	keys := [][]byte{presented.Marshal()}
	certificate, isCertificate := presented.(*ssh.Certificate)
	if isCertificate {
		keys = [][]byte{certificate.Key.Marshal(), certificate.SignatureKey.Marshal()}
	}
	listed, err := k.lists(keys, certificate)
	return listed || err != nil
}

// lists reports whether the KRL has any of the keys, which are in wire format, or the certificate, which may be nil.
// It reads on after a match, so that it finds any damage.
func (k KRL) lists(keys [][]byte, certificate *ssh.Certificate) (bool, error) {
	input := cryptobyte.String(k)
	if err := skipKRLHeader(&input); err != nil {
		return false, err
	}

	listed := false
	for !input.Empty() {
		kind, section, err := readSection(&input)
		if err != nil {
			return false, err
		}

		var found bool
		switch kind {
		case sectionCertificates:
			found, err = listsCertificate(section, certificate)
		case sectionKeys, sectionSHA1, sectionSHA256:
			found, err = listsAny(section, asListedIn(kind, keys))
		case sectionSignature:
			// Only signatures follow, and OpenSSH does not need them either.
			return listed, nil
		default:
			err = errBadKRL
		}
		if err != nil {
			return false, err
		}
		listed = listed || found
	}
	return listed, nil
}

func skipKRLHeader(input *cryptobyte.String) error {
	var format uint32
	hasFormat := input.Skip(len(krlMagic)) && input.ReadUint32(&format)
	if !hasFormat || format != krlFormatVersion {
		return errBadKRL
	}

	// The list's own version, its date and its flags take eight bytes each.
	var reserved, comment cryptobyte.String
	hasRest := input.Skip(3*8) && readString(input, &reserved) && readString(input, &comment)
	if !hasRest {
		return errBadKRL
	}
	return nil
}

// readSection reads a section or a subsection.
func readSection(input *cryptobyte.String) (kind uint8, body cryptobyte.String, err error) {
	ok := input.ReadUint8(&kind) && readString(input, &body)
	if !ok {
		return 0, nil, errBadKRL
	}
	return kind, body, nil
}

// readString reads a string of the SSH wire format, which starts with its length in 32 bits.
func readString(input, into *cryptobyte.String) bool {
	var length uint32
	return input.ReadUint32(&length) && input.ReadBytes((*[]byte)(into), int(length))
}

// asListedIn returns the keys as a section of this kind would list them: hashed, or as they are.
func asListedIn(kind uint8, keys [][]byte) [][]byte {
	var forms [][]byte
	for _, key := range keys {
		switch kind {
		case sectionSHA1:
			sum := sha1.Sum(key) //nolint:gosec // The format is defined with this hash.
			forms = append(forms, sum[:])
		case sectionSHA256:
			sum := sha256.Sum256(key)
			forms = append(forms, sum[:])
		default:
			forms = append(forms, key)
		}
	}
	return forms
}

// listsAny reports whether a sequence of strings has any of the wanted ones.
func listsAny(section cryptobyte.String, wanted [][]byte) (bool, error) {
	listed := false
	for !section.Empty() {
		var item cryptobyte.String
		if !readString(&section, &item) {
			return false, errBadKRL
		}
		if slices.ContainsFunc(wanted, func(value []byte) bool { return bytes.Equal(value, item) }) {
			listed = true
		}
	}
	return listed, nil
}

func listsCertificate(section cryptobyte.String, certificate *ssh.Certificate) (bool, error) {
	if certificate == nil {
		return false, nil
	}
	var authority, reserved cryptobyte.String
	hasHeader := readString(&section, &authority) && readString(&section, &reserved)
	if !hasHeader {
		return false, errBadKRL
	}

	listed := false
	for !section.Empty() {
		kind, subsection, err := readSection(&section)
		if err != nil {
			return false, err
		}
		found, err := subsectionLists(kind, subsection, certificate)
		if err != nil {
			return false, err
		}
		listed = listed || found
	}

	// A section that names no authority applies to all of them.
	signer := certificate.SignatureKey
	isSignedByAuthority := signer != nil && bytes.Equal(authority, signer.Marshal())
	return listed && (authority.Empty() || isSignedByAuthority), nil
}

func subsectionLists(kind uint8, subsection cryptobyte.String, certificate *ssh.Certificate) (bool, error) {
	switch kind {
	case subsectionKeyIDs:
		return listsAny(subsection, [][]byte{[]byte(certificate.KeyId)})
	case subsectionSerials:
		return serialListHas(subsection, certificate.Serial)
	case subsectionSerialRange:
		return serialRangeHas(subsection, certificate.Serial)
	case subsectionSerialBitmap:
		return serialBitmapHas(subsection, certificate.Serial)
	default:
		return false, errBadKRL
	}
}

func serialListHas(subsection cryptobyte.String, serial uint64) (bool, error) {
	listed := false
	for !subsection.Empty() {
		var revoked uint64
		if !subsection.ReadUint64(&revoked) {
			return false, errBadKRL
		}
		listed = listed || revoked == serial
	}
	return listed, nil
}

func serialRangeHas(subsection cryptobyte.String, serial uint64) (bool, error) {
	var first, last uint64
	ok := subsection.ReadUint64(&first) && subsection.ReadUint64(&last)
	if !ok {
		return false, errBadKRL
	}
	return first <= serial && serial <= last, nil
}

// serialBitmapHas reads a first serial number and a big-endian integer, whose bit N stands for the serial first+N.
func serialBitmapHas(subsection cryptobyte.String, serial uint64) (bool, error) {
	var first uint64
	var bitmap cryptobyte.String
	ok := subsection.ReadUint64(&first) && readString(&subsection, &bitmap)
	if !ok {
		return false, errBadKRL
	}
	isCovered := serial >= first && serial-first < 8*uint64(len(bitmap))
	return isCovered && new(big.Int).SetBytes(bitmap).Bit(int(serial-first)) == 1, nil
}
