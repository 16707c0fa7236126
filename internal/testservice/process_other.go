//go:build !linux

package testservice

import "syscall"

func processAttributes(*account, syscall.Signal) *syscall.SysProcAttr { return nil }
