package seal

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newKey(t *testing.T) Key {
	t.Helper()
	key, err := NewKey()
	require.NoError(t, err)
	return key
}

func sealTo(t *testing.T, key Key, value string) Sealed {
	t.Helper()
	sealed, err := key.Recipient().Seal([]byte(value))
	require.NoError(t, err)
	return sealed
}

func TestOnlyTheRecipientsKeyOpensAValue(t *testing.T) {
	key := newKey(t)
	other := newKey(t)
	for _, value := range []string{"", "a password", "\x00\xff\r\n"} {
		sealed := sealTo(t, key, value)
		assert.True(t, strings.HasPrefix(string(sealed), "age:"))

		opened, err := key.Open(sealed)
		require.NoError(t, err)
		assert.Equal(t, value, string(opened))

		_, err = other.Open(sealed)
		assert.ErrorContains(t, err, "give every worker the same key.txt")
	}
}

func TestADamagedValueDoesNotOpen(t *testing.T) {
	key := newKey(t)
	sealed := sealTo(t, key, "a password")
	for _, damaged := range []Sealed{"", "age:", "age:not base64", sealed[:len(sealed)-8]} {
		_, err := key.Open(damaged)
		assert.Error(t, err, damaged)
	}
}

func TestARotatedKeyStillOpensOldValuesAfterItIsSaved(t *testing.T) {
	old := newKey(t)
	rotated, err := old.Rotated()
	require.NoError(t, err)
	saved, err := ParseKey(rotated.File())
	require.NoError(t, err)

	assert.Equal(t, rotated.Recipient(), saved.Recipient())
	assert.True(t, saved.CanOpen(old.Recipient()))
	assert.False(t, old.CanOpen(saved.Recipient()))
	opened, err := saved.Open(sealTo(t, old, "before"))
	require.NoError(t, err)
	assert.Equal(t, "before", string(opened))
}

func TestAKeyReloadsItsFileToFollowARotation(t *testing.T) {
	old := newKey(t)
	rotated, err := old.Rotated()
	require.NoError(t, err)

	following := old.WithReload(func() (Key, error) { return rotated, nil })
	opened, err := following.Open(sealTo(t, rotated, "after"))
	require.NoError(t, err)
	assert.Equal(t, "after", string(opened))

	unreadable := old.WithReload(func() (Key, error) { return Key{}, errors.New("no such file") })
	assert.Equal(t, old.Recipient(), unreadable.Latest().Recipient())
}

func TestParseKey(t *testing.T) {
	key := newKey(t)
	file := string(key.File())
	for name, test := range map[string]struct {
		file  string
		valid bool
	}{
		"as written":       {file, true},
		"saved on Windows": {"\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), true},
		"empty":            {"", false},
		"a public key":     {string(key.Recipient()), false},
	} {
		t.Run(name, func(t *testing.T) {
			parsed, err := ParseKey([]byte(test.file))
			if !test.valid {
				assert.Error(t, err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, key.Recipient(), parsed.Recipient())
		})
	}
}
