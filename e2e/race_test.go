package e2e

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// hasRaceDetector reports whether these tests were built with -race.
func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// failOnRaces returns an environment variable. If a process that has it reports a data race,
// the test fails. A report is written to a file at once, so it is found even if the process
// is killed later or nobody reads its output.
func failOnRaces(t testing.TB) string {
	folder := t.TempDir()
	t.Cleanup(func() {
		reports, err := os.ReadDir(folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, report := range reports {
			text, err := os.ReadFile(filepath.Join(folder, report.Name()))
			if err != nil {
				t.Fatal(err)
			}
			t.Errorf("freshet reported a data race:\n%s", text)
		}
	})
	// By default the detector sleeps for a second whenever a process exits.
	return `GORACE=atexit_sleep_ms=0 log_path="` + filepath.Join(folder, "race") + `"`
}
