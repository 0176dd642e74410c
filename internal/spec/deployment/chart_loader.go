package deployment

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
)

// maxChartBytes is the limit on a chart's archive, and on its folder.
const maxChartBytes = 100 << 20

// loadChart loads a chart's folder or archive with Helm. It first refuses what would make Helm hang or exhaust memory.
func loadChart(path string) (*chart.Chart, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}

	check := checkChartArchive
	if info.IsDir() {
		check = checkChartFolder
	}
	if err := check(path); err != nil {
		return nil, err
	}
	return loader.Load(path)
}

func checkChartArchive(path string) error {
	packed, err := fileio.ReadRegular(path, maxChartBytes)
	if err != nil {
		return err
	}
	files, _ := archive.LoadArchiveFiles(bytes.NewReader(packed)) // loader.Load gives a better error for a bad archive.
	for _, file := range files {
		if err := checkChartFile(file.Name, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// checkChartFile checks the aliases of the files that Helm parses while it loads a chart.
func checkChartFile(name string, content []byte) error {
	parsedFiles := []string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}
	if !slices.Contains(parsedFiles, filepath.Base(name)) {
		return nil
	}
	if err := document.CheckAliases(content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func checkChartFolder(root string) error {
	patterns, err := fileio.ReadRegular(filepath.Join(root, ignore.HelmIgnore), fileio.MaxConfigBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rules, err := ignore.Parse(bytes.NewReader(patterns))
	if err != nil {
		return err
	}
	rules.AddDefaults()

	walker := chartWalker{root: root, ignored: rules}
	return walker.walk(".")
}

// chartWalker checks the files of a folder that Helm would read. Like Helm, it follows links.
type chartWalker struct {
	root    string
	ignored *ignore.Rules
	size    int
}

func (w *chartWalker) walk(name string) error {
	// Every entry has a size, so that a cycle of links reaches the limit too.
	const entryBytes = 4 << 10

	path := filepath.Join(w.root, name)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if w.ignored.Ignore(name, info) {
		return nil
	}
	w.size += entryBytes
	if w.size > maxChartBytes {
		return errors.New("it is larger than the limit of 100 MiB, unless .helmignore leaves some of it out")
	}

	if !info.IsDir() {
		content, err := fileio.ReadRegular(path, maxChartBytes)
		if err != nil {
			return err
		}
		w.size += len(content)
		return checkChartFile(name, content)
	}

	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.walk(filepath.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
