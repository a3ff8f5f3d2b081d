// Command soletenant moves Compute Engine VMs onto sole-tenant nodes.
package main

import (
	"os"

	"github.com/soletenant/soletenant/pkg/cli"
)

func main() { os.Exit(cli.Main()) }
