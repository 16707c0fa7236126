//go:build !linux

package sqlite_test

import "testing"

func reportCPU(*testing.B) (stop func()) { return func() {} }
