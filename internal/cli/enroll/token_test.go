package enroll

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATokenIsNeverSentInTheClear(t *testing.T) {
	for url, isSafe := range map[string]bool{
		"https://enroll.example.com": true,
		"http://127.0.0.1:8080":      true,
		"http://enroll.example.com":  false,
		"ftp://127.0.0.1":            false,
		"https://":                   false,
		"":                           false,
	} {
		assert.Equal(t, isSafe, isSafeURL(url), url)
	}
}

func TestValidateTokenOptions(t *testing.T) {
	for name, test := range map[string]struct {
		options TokenOptions
		isValid bool
	}{
		"a label":              {TokenOptions{TTL: time.Hour, Labels: []string{"rack=7"}}, true},
		"no lifetime":          {TokenOptions{}, false},
		"more than a year":     {TokenOptions{TTL: maxTTL + time.Hour}, false},
		"a label without =":    {TokenOptions{TTL: time.Hour, Labels: []string{"rack"}}, false},
		"two labels in one":    {TokenOptions{TTL: time.Hour, Labels: []string{"a=1,b=2"}}, false},
		"a label of two lines": {TokenOptions{TTL: time.Hour, Labels: []string{"a=1\nb"}}, false},
	} {
		assert.Equal(t, test.isValid, test.options.Validate() == nil, name)
	}
}
