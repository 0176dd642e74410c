package teamkeys

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/hostkey"
)

func TestUpdate(t *testing.T) {
	const own = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	block := func(cluster, lines string) string {
		return "# BEGIN slipway " + cluster + ": changes here are undone\n" + lines + "# END slipway " + cluster + "\n"
	}
	for name, c := range map[string]struct {
		file  string
		lines []string
		want  string
		fault string
	}{
		"no final newline":  {own, []string{"a"}, own + "\n" + block("shop", "a\n"), ""},
		"in place":          {"x\n" + block("shop", "a\nb\n") + own + "\n", []string{"c"}, "x\n" + block("shop", "c\n") + own + "\n", ""},
		"another cluster's": {block("shop-2", "a\n") + block("shop", "b\n"), nil, block("shop-2", "a\n"), ""},
		"lock-out":          {block("shop", own+" me\n"), []string{"a"}, "", "would lock Slipway out"},
		"no end":            {"# BEGIN slipway shop: changes here are undone\n" + own, nil, "", "mend it by hand"},
	} {
		got, err := Update(c.file, "shop", c.lines, []hostkey.Key{own})
		assert.Equal(t, c.want, got, name)
		if c.fault != "" {
			assert.ErrorContains(t, err, c.fault, name)
		}
	}
}
