package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxReadBytes is how much is read of a result or an answer. It leaves room for the spaces around JSON of a result's size.
const maxReadBytes = 64 << 10

// resultOfFile takes a file that is missing or empty for no result.
func (a attempt) resultOfFile(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular(): // opening a pipe would wait for ever
		return errors.New("it is not a plain file")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxReadBytes+1))
	if err != nil {
		return err
	}
	return a.setResult(text)
}

func (a attempt) setResult(text []byte) error {
	if len(text) > maxReadBytes {
		return fmt.Errorf("it is larger than %d KiB", maxReadBytes>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // PowerShell writes UTF-16
	switch {
	case err == nil && len(bytes.TrimSpace(text)) == 0:
		return nil
	case err != nil || !json.Valid(text):
		return errors.New("it is not JSON")
	case a.mask.hide(string(text)) != string(text): // masked, it would be wrong data for the next steps
		return errors.New("it holds a value from the agent's environment; if that is no secret, write it into the handlers file")
	}
	return a.run.SetResult(json.RawMessage(text))
}
