//go:build !linux

package keeper

import "os"

func self() (string, error) { return os.Executable() }

// HideEnvironment does nothing on this system.
func HideEnvironment() {}
