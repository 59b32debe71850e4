package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set with the linker flag -X main.version by make build and make package.
var version string

func getVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		return build.Main.Version
	}
	return version
}

func (c *cli) newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			buildInfo := map[string]string{"version": getVersion(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return c.printResult(buildInfo, func(table *tableWriter) {
				table.printRow("jobdrop " + buildInfo["version"] + " (" + buildInfo["go"] + ", " + buildInfo["platform"] + ")")
			})
		},
	}
}
