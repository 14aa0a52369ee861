package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/nacron/nacron/internal/xxljob/glue"
)

// source is the part of a job that says what code to run. It is never stored or logged.
type source struct {
	Kind string `json:"glueType"`
	Text string `json:"glueSource,omitempty"`
	// Version is where an admin gives the time of the last edit. An executor goes on with the code that it has for a job
	// ID until this differs, and compares it in no other way. It is a digest, since a file's time differs between bridges,
	// and stays the same across an edit within its resolution or a copy that keeps it.
	Version int64 `json:"glueUpdatetime,omitempty"`

	compiled bool
}

func checkGlueDir(dir string) error {
	if dir == "" {
		return nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return fmt.Errorf("--glue-dir must be a folder that the bridge can read: %w", err)
	}
	return nil
}

// sourceOf reads the file that an executorMethod names, if it names one.
func (b *Bridge) sourceOf(app, method string) (source, error) {
	name, isGlue := strings.CutPrefix(method, glue.Prefix)
	if !isGlue {
		return source{Kind: "BEAN"}, nil
	}
	kind, text, err := glue.Kind{}, "", errors.New("the bridge has no --glue-dir")
	if b.cfg.GlueDir != "" {
		kind, text, err = glue.Read(b.cfg.GlueDir, app, name)
	}
	if err != nil {
		return source{}, fmt.Errorf("the GLUE source %.200q cannot be sent: %w", name, err)
	}
	digest := sha256.Sum256([]byte(kind.Type + " " + text))
	version := 1 + int64(binary.BigEndian.Uint64(digest[:])>>12) // exact as a floating-point number
	return source{Kind: kind.Type, Text: text, Version: version, compiled: kind.Program == ""}, nil
}

// faultyLine finds the place in a complaint of the Groovy compiler.
var faultyLine = regexp.MustCompile(`@ line (\d{1,7}),`)

// sendJob is [client.run], with the patience and the discretion that source needs.
func (b *Bridge) sendJob(ctx context.Context, address string, j job, s source) error {
	c := *b.client
	if s.compiled { // the job must leave in time, but its answer may take longer
		if err := inTime(ctx); err != nil {
			return err
		}
		ctx, c.timeout = context.WithoutCancel(ctx), b.cfg.pace.compile
	}
	err := c.run(ctx, address, j, s)
	reason, refused := errors.AsType[refusal](err)
	if !refused || s.Text == "" {
		return err
	}
	// A compiler quotes the lines that it refuses, and an attempt's error goes to the console and into alerts.
	if m := faultyLine.FindStringSubmatch(string(reason)); m != nil {
		return refusal(fmt.Sprintf("the source has a fault on line %s, and the executor's own log has the reason", m[1]))
	}
	return refusal("it does not take the source; the reason may quote that, so look in its own log")
}
