package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSuggest(t *testing.T) {
	candidates := []string{"depends_on", "name", "timeout"}
	for typed, want := range map[string]string{
		"dependsOn": `; did you mean "depends_on"?`,
		"Name":      `; did you mean "name"?`,
		"nmae":      `; did you mean "name"?`,
		"timout":    `; did you mean "timeout"?`,
		"colour":    "; choose from depends_on, name, timeout",
	} {
		assert.Equal(t, want, Suggest(typed, candidates), typed)
	}
	assert.Empty(t, Suggest("x", nil))
}

func TestSuggestOrGivesAdviceWhenNothingIsNear(t *testing.T) {
	assert.Equal(t, `; did you mean "web"?`, SuggestOr("wbe", []string{"web"}, "define it"))
	assert.Equal(t, "; define it", SuggestOr("database", []string{"web"}, "define it"))
}
