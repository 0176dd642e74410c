package hostkey

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // One of the hashes that the format is defined with.
	"crypto/sha256"
	"errors"
	"math/big"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"
)

// KRL is a key revocation list as ssh-keygen -k writes it. OpenSSH describes the format in PROTOCOL.krl.
type KRL []byte

const krlMagic = "SSHKRL\n\x00"

// The kinds of sections, and of the sections within one for certificates.
const (
	krlCertificates = 1
	krlKeys         = 2
	krlSHA1         = 3
	krlSignature    = 4
	krlSHA256       = 5

	krlSerials      = 0x20
	krlSerialRange  = 0x21
	krlSerialBitmap = 0x22
	krlKeyIDs       = 0x23
)

var errBadKRL = errors.New("it is a damaged key revocation list, or one of a newer kind")

// ParseRevoked reads a file that RevokedHostKeys names: a KRL, or public keys on a line each.
func ParseRevoked(content []byte) (trust Trust, err error) {
	if bytes.HasPrefix(content, []byte(krlMagic)) {
		_, err := KRL(content).revokes(nil, &ssh.Certificate{})
		return Trust{KRL: content}, err
	}
	for line := range bytes.Lines(content) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey(line)
		if err != nil {
			return Trust{}, errors.New("it has a line that is no public key")
		}
		trust.Revoked = append(trust.Revoked, PlainKeyOf(key))
	}
	return trust, nil
}

// Revokes reports whether the list has the key or, for a certificate, that or its authority.
func (k KRL) Revokes(presented ssh.PublicKey) bool {
	if len(k) == 0 {
		return false
	}
	keys := [][]byte{presented.Marshal()}
	certificate, certified := presented.(*ssh.Certificate)
	if certified {
		keys = [][]byte{certificate.Key.Marshal(), certificate.SignatureKey.Marshal()}
	}
	revoked, err := k.revokes(keys, certificate)
	return revoked || err != nil
}

// revokes reads the whole list, so that it finds any damage. certificate is nil for a plain key.
func (k KRL) revokes(keys [][]byte, certificate *ssh.Certificate) (revoked bool, err error) {
	// The list's own version, its date and its flags.
	const unusedBytes = 3 * 8
	input := cryptobyte.String(k)
	var format uint32
	var reserved, comment cryptobyte.String
	if !input.Skip(len(krlMagic)) || !input.ReadUint32(&format) || format != 1 ||
		!input.Skip(unusedBytes) || !readString(&input, &reserved) || !readString(&input, &comment) {
		return false, errBadKRL
	}
	for !input.Empty() {
		var kind uint8
		var section cryptobyte.String
		if !input.ReadUint8(&kind) || !readString(&input, &section) {
			return false, errBadKRL
		}
		var found, whole bool
		switch kind {
		case krlCertificates:
			found, whole = listsCertificate(section, certificate)
		case krlKeys, krlSHA1, krlSHA256:
			found, whole = listsAny(section, fingerprints(kind, keys))
		case krlSignature:
			// Only signatures follow, which ssh does not need either.
			return revoked, nil
		}
		if !whole {
			return false, errBadKRL
		}
		revoked = revoked || found
	}
	return revoked, nil
}

func readString(input, into *cryptobyte.String) bool {
	var length uint32
	return input.ReadUint32(&length) && input.ReadBytes((*[]byte)(into), int(length))
}

// fingerprints returns the keys as a section of this kind would list them.
func fingerprints(kind uint8, keys [][]byte) (listed [][]byte) {
	for _, key := range keys {
		switch kind {
		case krlSHA1:
			sum := sha1.Sum(key) //nolint:gosec // As above.
			key = sum[:]
		case krlSHA256:
			sum := sha256.Sum256(key)
			key = sum[:]
		}
		listed = append(listed, key)
	}
	return listed
}

func listsAny(section cryptobyte.String, wanted [][]byte) (found, whole bool) {
	for !section.Empty() {
		var item cryptobyte.String
		if !readString(&section, &item) {
			return false, false
		}
		for _, value := range wanted {
			found = found || bytes.Equal(value, item)
		}
	}
	return found, true
}

func listsCertificate(section cryptobyte.String, certificate *ssh.Certificate) (found, whole bool) {
	if certificate == nil {
		return false, true
	}
	var authority, reserved cryptobyte.String
	if !readString(&section, &authority) || !readString(&section, &reserved) {
		return false, false
	}
	for !section.Empty() {
		var kind uint8
		var part cryptobyte.String
		if !section.ReadUint8(&kind) || !readString(&section, &part) {
			return false, false
		}
		var listed bool
		if kind == krlKeyIDs {
			listed, whole = listsAny(part, [][]byte{[]byte(certificate.KeyId)})
		} else {
			listed, whole = listsSerial(kind, part, certificate.Serial)
		}
		if !whole {
			return false, false
		}
		found = found || listed
	}
	// A section that names no authority is for all of them.
	signer := certificate.SignatureKey
	applies := authority.Empty() || signer != nil && bytes.Equal(authority, signer.Marshal())
	return found && applies, true
}

func listsSerial(kind uint8, part cryptobyte.String, serial uint64) (found, whole bool) {
	var first, last uint64
	switch kind {
	case krlSerials:
		for part.ReadUint64(&first) {
			found = found || first == serial
		}
		return found, part.Empty()
	case krlSerialRange:
		whole = part.ReadUint64(&first) && part.ReadUint64(&last)
		return first <= serial && serial <= last, whole
	case krlSerialBitmap:
		var bitmap cryptobyte.String
		whole = part.ReadUint64(&first) && readString(&part, &bitmap)
		inside := serial >= first && serial-first < 8*uint64(len(bitmap))
		return inside && new(big.Int).SetBytes(bitmap).Bit(int(serial-first)) == 1, whole
	}
	return false, false
}
