package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
)

const (
	urlVariable   = "NACRON_URL"
	tokenVariable = "NACRON_TOKEN"
	defaultURL    = "http://127.0.0.1:8849"
)

// remote is a command's connection to a console, and its way of reporting what that answers.
type remote struct {
	*api.Client
	cmd    *cobra.Command
	url    string
	asJSON bool
	warned map[api.Gap]bool
	// bar is the progress bar on the terminal's last line, if there is one.
	bar string
}

// remoteCommand completes a command that calls a console.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	cmd.Flags().String("url", "", "the console's `URL` (default $"+urlVariable+", or "+defaultURL+"); its token comes from $"+tokenVariable)
	cmd.Flags().Bool("json", false, "print JSON, for scripts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := newRemote(cmd)
		if err != nil {
			return err
		}
		err = run(cmd.Context(), r, args)
		r.drawBar("")
		switch {
		case hasCode(err, api.Unauthorized) && os.Getenv(tokenVariable) == "":
			return fmt.Errorf("the console at %s wants a token; put it in %s", r.url, tokenVariable)
		case hasCode(err, api.Unauthorized):
			return fmt.Errorf("%s is refused: %w", tokenVariable, err)
		}
		return err
	}
	return cmd
}

func newRemote(cmd *cobra.Command) (r *remote, err error) {
	r = &remote{cmd: cmd, warned: map[api.Gap]bool{}}
	r.asJSON, _ = cmd.Flags().GetBool("json")
	if r.url, _ = cmd.Flags().GetString("url"); !cmd.Flags().Changed("url") {
		r.url = cmp.Or(os.Getenv(urlVariable), defaultURL)
	}
	name := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	r.Client, err = api.NewClient(api.ClientConfig{URL: r.url, Token: os.Getenv(tokenVariable), Name: name})
	return r, err
}

func hasCode(err error, code api.Code) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == code
}

// answer is [printResult], with the progress bar out of the way.
func (r *remote) answer(value any, text string) error {
	r.drawBar("")
	return printResult(r.cmd, r.asJSON, value, text)
}

// note prints one line on standard error.
func (r *remote) note(format string, args ...any) {
	bar := r.bar
	r.drawBar("")
	r.cmd.PrintErrln(singleLine(fmt.Sprintf(format, args...)))
	r.drawBar(bar)
}

// warn reports each gap once.
func (r *remote) warn(gaps []api.Gap) {
	for _, gap := range gaps {
		if key := (api.Gap{Service: gap.Service, Cause: gap.Cause}); !r.warned[key] {
			r.warned[key] = true
			r.note("warning: %s", describeGap(gap))
		}
	}
}
