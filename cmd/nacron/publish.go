package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/crontext"
	"github.com/nacron/nacron/internal/tasklist"
)

type publishOptions struct {
	list, base  string
	yes, dryRun bool
}

// publishReport is what publish prints with --json.
type publishReport struct {
	Review    api.Review     `json:"review"`
	Published *api.Published `json:"published,omitempty"`
}

func newPublishCommand() *cobra.Command {
	var o publishOptions
	cmd := remoteCommand(&cobra.Command{
		Use:   "publish FILE",
		Short: "Check a task list, show how it differs, and put it in force",
		Long: "Check a task list together with the dispatcher's others, show how it differs from the one that it replaces,\n" +
			"and ask before publishing it. If somebody else changes the list meanwhile, nothing is published.\n" +
			"A FILE of - is standard input.",
		Example: "  nacron publish schedule-tasks-prod.yaml\n  nacron publish billing.yaml --list billing-tasks.yaml --yes",
		Args:    oneArgument("a task list, or - for standard input"),
	}, o.publish)
	cmd.Flags().StringVar(&o.list, "list", "", "the `NAME` of the list to replace: its data ID or path (default the environment's own)")
	cmd.Flags().StringVar(&o.base, "base", "", "the `FILE` that yours was made from; what others have changed since is then kept")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only check, and show the difference")
	return cmd
}

func (o *publishOptions) publish(ctx context.Context, r *remote, args []string) error {
	if err := refuseEmpty(r.cmd, "list"); err != nil {
		return err
	}
	source, data, err := readListArgument(r.cmd, args[0])
	if err != nil {
		return err
	}
	edit := api.Edit{Name: o.list}
	if edit.Content, err = listText(source, data); err != nil {
		return err
	}
	if r.cmd.Flags().Changed("base") {
		if edit.Original, err = readBase(r.cmd, o.base); err != nil {
			return err
		}
	}
	var report publishReport
	if report.Review, err = r.Check(ctx, edit); err != nil {
		return err
	}
	review, faults := report.Review, 0
	if len(review.Conflicts) > 0 {
		return errors.Join(r.answer(report, ""), fmt.Errorf("nothing was published: somebody else has changed %s too; make your edit on the present list",
			singleLine(strings.Join(review.Conflicts, ", "))))
	}
	if review.Present != "" {
		r.note("the list has changed since %s, and those changes are kept", o.base)
		source, edit.Content, edit.Original = source+" (merged)", review.Merged, review.Present
	}
	for _, p := range review.Problems {
		shown := tasklist.Problem{Source: source, Line: p.Line, TaskID: p.TaskID, Message: p.Message, Warning: p.Warning}
		if p.Note {
			shown = asNote(shown)
		}
		if r.note("%v", shown); !p.Warning {
			faults++
		}
	}
	switch {
	case faults > 0:
		return errors.Join(r.answer(report, ""), fmt.Errorf("%s has %s; nothing was published", source, phrase.Counted(faults, "fault")))
	case review.Diff == "" && len(review.Changes) == 0:
		report.Published = &api.Published{Name: review.Name, Checksum: review.Checksum}
		return r.answer(report, singleLine(review.Name)+" already has this text\n")
	case o.dryRun:
		return r.answer(report, describeReview(review))
	}

	if !r.asJSON {
		if err := r.answer(nil, describeReview(review)); err != nil {
			return err
		}
	}
	if !o.yes {
		if err := r.confirm(ctx, review, args[0] != "-"); err != nil {
			return err
		}
	}
	edit.Base = review.Checksum
	published, err := r.Publish(ctx, edit)
	if hasCode(err, api.Conflict) {
		return fmt.Errorf("%w\nrepeat the command to see how your file differs now", err)
	}
	if err != nil {
		return err
	}
	report.Published = &published
	return r.answer(report, singleLine(fmt.Sprintf("published %s: %s, checksum %s", published.Name, phrase.Counted(review.Tasks, "task"), published.Checksum))+"\n")
}

func readBase(cmd *cobra.Command, path string) (string, error) {
	source, data, err := readListArgument(cmd, path)
	if err != nil {
		return "", fmt.Errorf("--base: %w", err)
	}
	return listText(source, data)
}

// listText returns a file as the parser reads it: UTF-8 with no byte order mark, and "\n" for line ends.
func listText(source string, data []byte) (string, error) {
	if len(data) > api.MaxEditBytes {
		return "", fmt.Errorf("%s is larger than %d MiB; split it", source, api.MaxEditBytes>>20)
	}
	if _, isConfig := tasklist.ConfigName(data); isConfig {
		return "", fmt.Errorf("%s is one task as a JSON config, not a list; publish it in Nacos", source)
	}
	if _, err := tasklist.Parse(source, data); err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	// The decoder of UTF-16 puts U+FFFD for what it cannot read.
	isUTF16 := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	if at := bytes.IndexRune(text, '\ufffd'); isUTF16 && at >= 0 {
		return "", tasklist.Problem{Source: source, Line: bytes.Count(text[:at], []byte("\n")) + 1,
			Message: "this line has a damaged character; type it again, and save the file as UTF-8"}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

func describeReview(review api.Review) string {
	var changes textTable
	changes.add("TASK", "CHANGE", "SCHEDULE", "NEXT")
	for _, c := range review.Changes {
		next := "-"
		switch {
		case c.Kind == "removed":
		case !c.Enabled:
			next = "paused"
		case len(c.Next) > 0:
			next = formatTime(c.Next[0], zoneOf(c.Schedule))
		}
		changes.add(c.TaskID, c.Kind, clipped(crontext.Schedule(c.Schedule, crontext.English), 60), next)
	}
	if review.MoreChanges > 0 {
		changes.add(fmt.Sprintf("and %d more", review.MoreChanges))
	}
	return printable(review.Diff) + changes.section() + "\n"
}

func (r *remote) confirm(ctx context.Context, review api.Review, inputIsFree bool) error {
	if !inputIsFree || terminalWidth(r.cmd.InOrStdin()) == 0 {
		return errors.New("nothing was published: there is no terminal to ask on, so give --yes")
	}
	if r.asJSON || terminalWidth(r.cmd.OutOrStdout()) == 0 {
		r.cmd.PrintErr(describeReview(review)) // nobody agrees to what they have not seen
	}
	r.cmd.PrintErrf("Publish this as %s, at %s? [y/N] ", singleLine(review.Name), singleLine(r.url))
	// A signal does not interrupt a read from a terminal.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(r.cmd.InOrStdin()).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was published")
}
