// Package testenv finds what some tests need besides Go.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips a test that lacks something it needs. With FRESHET_TEST_ALL set, as
// in CI, it fails the test instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("FRESHET_TEST_ALL") != "" {
		t.Fatal("this test needs " + what)
	}
	t.Skip("this test needs " + what)
}

// Fixtures returns a path inside the folder of public test data.
func Fixtures(t testing.TB, elem ...string) string {
	t.Helper()
	root := os.Getenv("FRESHET_FIXTURES")
	if root == "" {
		Missing(t, "FRESHET_FIXTURES, the folder of public test data")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}
