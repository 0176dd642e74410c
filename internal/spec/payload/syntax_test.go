package payload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func TestAScriptIsParsedAsItsShellWould(t *testing.T) {
	for _, test := range []struct {
		name, file, script string
		isValid            bool
	}{
		{"Latin-1", "install.sh", "# caf\xe9\necho \xe9", true},
		{"binary data after an exit", "install.sh", "tail -n +3 \"$0\" | tar x\nexit 0\n\x00)(\xff'", true},
		{"an array in bash", "install.sh", "#!/bin/bash\na=(1)", true},
		{"an array in a helper", "lib.sh", "a=(1)", true},
		{"another language", "install.sh", "#!/usr/bin/perl\n)(", true},
		{"an array in sh", "install.sh", "a=(1)", false},
		{"an array in a helper for sh", "lib.sh", "#!/bin/sh\na=(1)", false},
		{"an error after a conditional exit", "install.sh", "if true; then exit; fi\n)", false},
		{"an open quote", "install.sh", "echo 'open", false},
		{"endless nesting", "install.sh", strings.Repeat("( ", 4<<20), false},
	} {
		err := checkSyntax("s", taskdir.File{Name: test.file, Content: []byte(test.script)})
		assert.Equal(t, test.isValid, err == nil, "%s: %v", test.name, err)
	}
}
