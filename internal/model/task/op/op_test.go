package op

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		name    string
		want    Op
		wantErr string
	}{
		{name: "install", want: Install},
		{name: "UPDATE", want: Update},
		{name: "Reset", want: Reinstall},
		{name: "restrat", wantErr: `did you mean "restart"?`},
		{name: "probe", wantErr: `"probe" is not an operation`},
		{name: "", wantErr: `"" is not an operation`},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := Parse(test.name)
			assert.Equal(t, test.want, got)
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}

func TestWhatEachOperationDoesToAnInstall(t *testing.T) {
	var installs, uninstalls []Op
	for _, name := range append(Names(), string(Probe)) {
		if Op(name).IsInstallOrUpdate() {
			installs = append(installs, Op(name))
		}
		if Op(name).Uninstalls() {
			uninstalls = append(uninstalls, Op(name))
		}
	}
	assert.Equal(t, []Op{Install, Update}, installs)
	assert.Equal(t, []Op{Reinstall, Delete}, uninstalls)
}
