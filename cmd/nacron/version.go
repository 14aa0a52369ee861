package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/wire"
)

// version is set by scripts/release, through the linker.
var version string

type versionInfo struct {
	Version string `json:"version"`
	// A build outside a checkout knows no commit.
	Commit       string `json:"commit,omitempty"`
	CommitTime   string `json:"commitTime,omitempty"`
	Modified     bool   `json:"modified,omitempty"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
	Protocol     int    `json:"protocol"`
	LedgerSchema int    `json:"ledgerSchema"`
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of this build, its protocol and its ledger schema",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build, _ := debug.ReadBuildInfo()
			v := versionOf(cmp.Or(build, &debug.BuildInfo{}))
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(v)
			}
			_, err := io.WriteString(cmd.OutOrStdout(), v.String())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return cmd
}

func versionOf(build *debug.BuildInfo) versionInfo {
	settings := map[string]string{}
	for _, s := range build.Settings {
		settings[s.Key] = s.Value
	}
	return versionInfo{Version: cmp.Or(version, build.Main.Version, "(devel)"),
		Commit: settings["vcs.revision"], CommitTime: settings["vcs.time"], Modified: settings["vcs.modified"] == "true",
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Protocol: wire.Version, LedgerSchema: sqlstore.SchemaVersion}
}

func (v versionInfo) String() string {
	text := "nacron " + v.Version + "\n"
	if v.Commit != "" {
		text += "commit         " + v.Commit + " of " + v.CommitTime
		if v.Modified {
			text += ", with changes"
		}
		text += "\n"
	}
	return text + fmt.Sprintf("built with     %s for %s\nprotocol       %d\nledger schema  %d\n", v.Go, v.Platform, v.Protocol, v.LedgerSchema)
}
