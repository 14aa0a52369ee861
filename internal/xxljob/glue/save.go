package glue

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	// recordFile has a digest of each file of its folder as the admin last had it. That tells an edit of the file from an
	// edit in the admin.
	recordFile = ".imported"
	// adminSuffix makes a name that the bridge does not send.
	adminSuffix = ".admin"
	// maxSavedBytes is above all that an import writes.
	maxSavedBytes = 128 << 20
)

// Outcome is what [Save] has done about a file.
type Outcome int

// The outcomes.
const (
	// Current is for a file that is new, or was as it should be.
	Current Outcome = iota
	// Updated is for a file that nobody had edited, and that now has the admin's new text.
	Updated
	// Edited is for a file that is kept, and that the admin has nothing new for.
	Edited
	// BothChanged is for a file that is kept, with the admin's new text beside it. It lasts until that is deleted.
	BothChanged
)

// Create makes the folder, if it is missing.
func Create(dir string) error { return os.MkdirAll(dir, 0o700) }

// Save brings an app's folder up to date with files, which has clean texts by name. It never replaces a text that it has
// not written itself, and deletes nothing. Only the owner can read what it creates.
func Save(dir, app string, files map[string]string) (map[string]Outcome, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f := folder{root, Folder(app)}
	if err := root.MkdirAll(f.name, 0o700); err != nil {
		return nil, err
	}
	recorded, _, err := f.read(recordFile)
	if err != nil {
		return nil, err
	}
	digests, outcomes := map[string]string{}, map[string]Outcome{}
	for line := range strings.Lines(recorded) {
		if fields := strings.Fields(line); len(fields) == 2 {
			digests[fields[1]] = fields[0]
		}
	}
	for name, text := range files {
		if outcomes[name], err = f.save(name, text, digests[name]); err != nil {
			return nil, err
		}
		digests[name] = digest(text)
	}
	// The record comes last. If it is not reached, a file that was written equals the admin's, which the next import sees.
	var record strings.Builder
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		fmt.Fprintf(&record, "%s  %s\n", digests[name], name)
	}
	if record.String() == recorded {
		return outcomes, nil
	}
	return outcomes, f.write(recordFile, record.String())
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

type folder struct {
	root *os.Root
	name string
}

// save takes the digest of the text at the last import, if there was one.
func (f folder) save(name, text, before string) (Outcome, error) {
	present, exists, err := f.read(name)
	if err != nil {
		return 0, err
	}
	_, unmerged, err := f.read(name + adminSuffix)
	switch {
	case err != nil:
		return 0, err
	case !exists:
		return Current, f.write(name, text)
	case present == text:
		return Current, nil
	case digest(present) == before:
		return Updated, f.write(name, text)
	case digest(text) == before && !unmerged:
		return Edited, nil
	}
	return BothChanged, f.write(name+adminSuffix, text)
}

func (f folder) read(name string) (text string, exists bool, err error) {
	name = path.Join(f.name, name)
	data, err := readFile(f.root, name, maxSavedBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if err != nil {
		return "", false, fmt.Errorf("%s: %w", name, err)
	}
	return Clean(string(data)), true, nil
}

// write replaces a file in one step, since a bridge may be reading it, and keeps the permissions that it was given.
func (f folder) write(name, text string) error {
	name, scratch := path.Join(f.name, name), path.Join(f.name, "."+rand.Text())
	file, err := f.root.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.root.Remove(scratch) //nolint:errcheck // it is gone if all has gone well
	_, err = file.WriteString(text)
	if old, missing := f.root.Stat(name); err == nil && missing == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return f.root.Rename(scratch, name)
}
