package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"helm.sh/helm/v3/pkg/chart"
	chartloader "helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
)

// maxChartBytes is Helm's own limit on an unpacked archive. It has none on a folder.
const maxChartBytes = 100 << 20

// loadChart is Helm's loader, after a look for what would make that hang or run out of memory.
func loadChart(path string) (*chart.Chart, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		err = checkChartFolder(path)
	} else {
		err = checkChartArchive(path)
	}
	if err != nil {
		return nil, err
	}
	return chartloader.Load(path)
}

func checkChartArchive(path string) error {
	archive, err := fileio.ReadRegular(path, maxChartBytes)
	if err != nil {
		return err
	}
	files, _ := chartloader.LoadArchiveFiles(bytes.NewReader(archive)) // The loader explains what is no archive.
	for _, file := range files {
		if err := checkChartFile(file.Name, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// checkChartFile looks at the files that the loader parses.
func checkChartFile(name string, content []byte) error {
	switch filepath.Base(name) {
	case "Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock":
		if err := document.CheckAliases(content); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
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
	walker := chartWalker{root: root, rules: rules}
	return walker.walk(".")
}

// chartWalker visits the files that the loader reads. Like the loader, it follows links.
type chartWalker struct {
	root  string
	rules *ignore.Rules
	size  int
}

func (w *chartWalker) walk(name string) error {
	// An entry counts for something, so that links in a circle reach the limit too.
	const entryBytes = 4 << 10
	path := filepath.Join(w.root, name)
	info, err := os.Stat(path)
	if err != nil || w.rules.Ignore(name, info) {
		return err
	}
	w.size += entryBytes
	if w.size > maxChartBytes {
		return errors.New("it is larger than the limit of 100 MiB, unless .helmignore leaves some of it out")
	}
	if !info.IsDir() {
		content, err := fileio.ReadRegular(path, int(chartloader.MaxDecompressedFileSize))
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
