package cli

import (
	"net"
	"os"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// pretendedHost is set only where tests run the command as a process. The machine
// that runs them may share a name or an address with one of their simulated VMs.
var pretendedHost string

// thisHost asks only the operating system, never a metadata server. What it does not tell is left empty.
func thisHost() (host fleet.Host) {
	if pretendedHost != "" {
		return fleet.Host{Name: pretendedHost}
	}
	host.Name, _ = os.Hostname()
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, is := address.(*net.IPNet); is {
			host.Addresses = append(host.Addresses, network.IP.String())
		}
	}
	return host
}
