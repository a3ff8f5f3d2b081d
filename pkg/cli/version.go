package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

// stamped is set by the linker in release builds.
var stamped string

func version() string {
	if info, ok := debug.ReadBuildInfo(); stamped == "" && ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return cmp.Or(stamped, "devel")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  soletenant version",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if a.format.projection != nil || a.format.named == report.None {
				return a.print(report.Version(version()))
			}
			layout := "soletenant %s\n"
			if a.format.named == report.JSON || a.format.named == report.NDJSON || a.format.named == report.YAML {
				layout = `{"version": %q}` + "\n"
			}
			_, err := fmt.Fprintf(a.console.Out(), layout, version())
			return err
		},
	}
}
