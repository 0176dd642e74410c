package teamkeys

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/hostkey"
)

func TestUpdate(t *testing.T) {
	const login = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	block := func(cluster, lines string) string {
		return "# BEGIN slipway " + cluster + ": changes here are undone\n" + lines + "# END slipway " + cluster + "\n"
	}
	for name, test := range map[string]struct {
		file    string
		lines   []string
		want    string
		wantErr string
	}{
		"a new block goes after a last line that has no newline": {
			file:  login,
			lines: []string{"a"},
			want:  login + "\n" + block("shop", "a\n"),
		},
		"a block is replaced in place": {
			file:  "x\n" + block("shop", "a\nb\n") + login + "\n",
			lines: []string{"c"},
			want:  "x\n" + block("shop", "c\n") + login + "\n",
		},
		"another cluster's block stays": {
			file: block("shop-2", "a\n") + block("shop", "b\n"),
			want: block("shop-2", "a\n"),
		},
		"the login key must stay": {
			file:    block("shop", login+" me\n"),
			lines:   []string{"a"},
			wantErr: "would lock Slipway out",
		},
		"a block without an end is not touched": {
			file:    "# BEGIN slipway shop: changes here are undone\n" + login,
			wantErr: "fix it by hand",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Update(test.file, "shop", test.lines, []hostkey.Key{login})
			assert.Equal(t, test.want, got)
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}
