package outputs

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func file(name, content string) taskdir.File {
	return taskdir.File{Name: name, Content: []byte(content)}
}

func TestParseSortsFilesByKind(t *testing.T) {
	fetch := []string{"/var/log/report.txt"}
	results, err := Parse([]taskdir.File{
		file("./", ""), file("./outputs/", ""), file("./outputs/port", "80"), file("./secret-outputs/key", "k"),
		file("./fetched/0", "report"), file("./fetched/1", "not asked for"), file("./other/x", "ignored"),
	}, fetch)
	require.NoError(t, err)

	assert.Equal(t, Results{
		Values:  map[string][]byte{"port": []byte("80")},
		Secrets: map[string][]byte{"key": []byte("k")},
		Fetched: map[string][]byte{"report.txt": []byte("report")},
	}, results)
	require.NoError(t, results.RequireFetched(fetch))
	assert.ErrorContains(t, results.RequireFetched([]string{"missing.txt"}), "no readable file missing.txt")
}

func TestParseRefusesWhatCannotBeStored(t *testing.T) {
	many := func(count, size int) []taskdir.File {
		var files []taskdir.File
		for i := range count {
			files = append(files, taskdir.File{Name: "outputs/" + strconv.Itoa(i), Content: make([]byte, size)})
		}
		return files
	}
	for _, test := range []struct {
		name  string
		files []taskdir.File
		want  string
	}{
		{"a folder", []taskdir.File{file("outputs/dir/", "")}, `output "dir/" is a folder`},
		{"a broken link", []taskdir.File{file("./unreadable", "cp: no such file")}, "cannot be read: cp: no such file"},
		{"one large file", many(1, maxFileBytes+1), "over the limit of 64 KiB"},
		{"too many bytes", many(5, maxFileBytes), "over the limit of 256 KiB"},
		{"too many files", many(maxFiles+1, 1), "and 256 files"},
	} {
		_, err := Parse(test.files, nil)
		assert.ErrorContains(t, err, test.want, test.name)
	}

	_, err := Parse(many(4, maxFileBytes), nil)
	assert.NoError(t, err, "exactly at the limits")
}

func TestAPlainOutputThatContainsASecretBecomesSecret(t *testing.T) {
	results, err := Parse([]taskdir.File{
		file("outputs/port", "80"), file("outputs/dsn", "db:given-secret"), file("outputs/url", "?key=own-secret"),
		file("outputs/key", "plain"), file("secret-outputs/key", "own-secret"),
	}, nil)
	require.NoError(t, err)

	results.ProtectSecrets(mask.Masks{}.Add("given-secret"))
	assert.Equal(t, map[string][]byte{"port": []byte("80")}, results.Values)
	assert.Equal(t, map[string][]byte{
		"dsn": []byte("db:given-secret"), "url": []byte("?key=own-secret"), "key": []byte("own-secret"),
	}, results.Secrets)
}
