//go:build !unix || aix || solaris

package edit

import (
	"context"
	"io/fs"
	"os"
	"sync"
)

var replacing sync.Mutex

// lockFolder holds only within the process on these systems.
func lockFolder(context.Context, string) (unlock func(), err error) {
	replacing.Lock()
	return replacing.Unlock, nil
}

func copyOwner(*os.File, fs.FileInfo) {}
