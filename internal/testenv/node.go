package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// NodeProject returns the folder in which "npm ci" installs the Node packages that tests use.
func NodeProject() string {
	folder, _ := os.Getwd()
	for {
		path := filepath.Join(folder, "internal", "aguicheck")
		if _, err := os.Stat(path); err == nil || folder == filepath.Dir(folder) {
			return path
		}
		folder = filepath.Dir(folder)
	}
}

// NodeModule returns the absolute path of an installed Node package, or of a file in one.
func NodeModule(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(NodeProject(), "node_modules", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, `"npm ci" in internal/aguicheck`)
	}
	return path
}
