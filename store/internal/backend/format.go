package backend

import "fmt"

// NewerFormat refuses data that a later release wrote.
func NewerFormat(found, known int64) error {
	return fmt.Errorf("it has format version %d, and this Freshet knows only up to %d: upgrade Freshet", found, known)
}
