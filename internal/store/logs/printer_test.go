package logs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrinterFormatsLines(t *testing.T) {
	tests := []struct {
		name    string
		printer Printer
		log     string
		want    string
	}{
		{name: "with the server and the task", log: "one\ntwo", want: "a app | one\na app | two\n"},
		{name: "byte for byte without a prefix", printer: Printer{NoPrefix: true}, log: "\x1b[1mone", want: "\x1b[1mone"},
		{
			name:    "without escape sequences on a terminal",
			printer: Printer{NoPrefix: true, IsTerminal: true},
			log:     "\x1b[1mone",
			want:    "one\n",
		},
		{
			// Users' scripts read these fields. Fields may be added, but not renamed or removed.
			name:    "as JSON",
			printer: Printer{JSON: true},
			log:     "text\n",
			want:    `{"server":"a","task":"app","attempt":2,"line":"text"}` + "\n",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var out strings.Builder
			test.printer.Out = &out
			require.NoError(t, test.printer.printAll(source{Server: "a", Task: "app", Attempt: 2}, []byte(test.log)))
			assert.Equal(t, test.want, out.String())
		})
	}
}

func TestAPartialLineIsHeldBackUnlessItIsTooLong(t *testing.T) {
	var out strings.Builder
	printer := Printer{Out: &out, NoPrefix: true}

	rest, err := printer.printCompleteLines(source{}, []byte("one\ntw"))
	require.NoError(t, err)
	assert.Equal(t, "one\n", out.String())
	assert.Equal(t, "tw", string(rest))

	rest, err = printer.printCompleteLines(source{}, []byte(strings.Repeat("x", maxPartialLine+1)))
	require.NoError(t, err)
	assert.Empty(t, rest)
}
