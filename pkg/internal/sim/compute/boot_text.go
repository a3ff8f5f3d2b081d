package compute

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// This file has what guests print on their serial ports.

// bootLine is printed when so many percent of the boot's time have passed.
// Its text may hold {host}, and {log} for a syslog prefix.
type bootLine struct {
	percent int
	text    string
}

const (
	halfway   = 50
	bootEnd   = 100
	crlf      = "\r\n"
	highlight = "\x1b[0;1;39m"
	plain     = "\x1b[0m"
	unitOK    = "[\x1b[0;32m  OK  " + plain + "] "

	linuxRunner   = "{log} google_metadata_script_runner[812]: "
	windowsRunner = "{log} GCEMetadataScripts: "
	loginPrompt   = crlf + "Debian GNU/Linux 12 {host} ttyS0" + crlf + crlf + "{host} login: "
	linuxAgent    = "{log} google_guest_agent[497]: GCE Agent Started (version 20250327.01)" + crlf
	windowsAgent  = "{log} GCEGuestAgent: GCE Agent Started (version 20250327.01)" + crlf
	firmwareDisk  = `Boot0001 "UEFI Google PersistentDisk " from PciRoot(0x0)/Pci(0x3,0x0)/Scsi(0x1,0x0)`
	firmware      = "BdsDxe: loading " + firmwareDisk + crlf + "BdsDxe: starting " + firmwareDisk + crlf + crlf +
		"UEFI: Attempting to start image." + crlf

	// rawByte is not UTF-8, so the API escapes it and the contents grow longer than the offsets say.
	rawByte = "\xff"
)

func reachedTarget(name string) string {
	return unitOK + "Reached target " + highlight + name + plain + "." + crlf
}

// linesOf gives a good boot's lines on port 1.
func linesOf(spec Guest) []bootLine {
	if spec.OS == Windows {
		return windowsLines(spec.Marker)
	}
	return linuxLines(spec.Marker)
}

func linuxLines(marker Marker) []bootLine {
	lines := []bootLine{{0, firmware + "Description: UEFI Google PersistentDisk" + crlf}}
	if marker == MarkerNone {
		return lines
	}
	lines = append(lines,
		bootLine{5, "[    0.000000] Linux version 6.1.0-31-cloud-amd64" + crlf},
		bootLine{5, "[    0.000000] Command line: root=/dev/sda1 ro console=ttyS0,115200 panic=10 join_token=" + GuestSecret + crlf},
		bootLine{15, "[    1.204417] scsi 0:0:1:0: Direct-Access     Google   PersistentDisk" + rawByte + crlf},
		bootLine{45, "{log} exim4[655]: ALERT: exim paniclog /var/log/exim4/paniclog has non-zero size" + crlf},
	)
	switch marker {
	case MarkerLogin:
		return append(lines, bootLine{bootEnd, loginPrompt})
	case MarkerAgent:
		return append(lines, bootLine{bootEnd, linuxAgent})
	}
	lines = append(lines,
		bootLine{30, reachedTarget("Basic System")},
		bootLine{40, reachedTarget("Network")},
		bootLine{60, linuxAgent},
		bootLine{65, reachedTarget("Login Prompts")},
		bootLine{70, loginPrompt},
	)
	switch marker {
	case MarkerPython:
		const runner = "{log} startup-script: INFO "
		return append(lines, bootLine{bootEnd,
			runner + "No startup scripts found in metadata." + crlf + runner + "Finished running startup scripts." + crlf})
	case MarkerSystemd:
		return append(lines, bootLine{bootEnd,
			unitOK + "Finished " + highlight + "Google Compute Engine Startup Scripts" + plain + "." + crlf +
				reachedTarget("Multi-User System") + "{log} systemd[1]: Startup finished in 2.114s (kernel) + 9.870s (userspace)." + crlf})
	case MarkerCloudInit:
		return append(lines, bootLine{bootEnd, "{log} cloud-init[903]: Cloud-init v. 24.4 finished at {date}. Datasource DataSourceGCE." + crlf})
	}
	return append(lines, runnerLines(linuxRunner, marker)...)
}

func windowsLines(marker Marker) []bootLine {
	lines := []bootLine{{0, firmware + "Description: Windows Boot Manager" + crlf}}
	if marker == MarkerNone {
		return lines
	}
	lines = append(lines, bootLine{45, "{log} activation: Product key " + GuestSecret + " is installed." + crlf})
	if marker == MarkerAgent {
		return append(lines, bootLine{bootEnd, windowsAgent})
	}
	return slices.Concat(lines, []bootLine{{60, windowsAgent}}, runnerLines(windowsRunner, marker))
}

func runnerLines(runner string, marker Marker) []bootLine {
	starting := bootLine{80, runner + "Starting startup scripts (version 20250327.01)." + crlf}
	if marker == MarkerNoScripts {
		return []bootLine{starting, {bootEnd, runner + "No startup scripts to run." + crlf}}
	}
	return []bootLine{
		starting,
		{90, runner + "startup-script: DATABASE_PASSWORD=" + GuestSecret + crlf},
		{bootEnd, runner + "Finished running startup scripts." + crlf},
	}
}

// windowsPorts has what a good Windows prints beyond port 1.
var windowsPorts = map[int][]bootLine{
	2: {{20, "Computer is booting, SAC started and initialized." + crlf + crlf + "SAC>"}},
	4: {{60, `{"ready":true,"userName":"admin","encryptedPassword":"` + GuestSecret + `"}` + crlf}},
}

// faultText is empty for a fault that prints nothing.
func faultText(spec Guest) (port int, text string) {
	switch fault, isWindows := spec.Fault, spec.OS == Windows; {
	case fault == GuestPanic && isWindows:
		return 1, "Dumping stack trace:" + crlf + "0xFFFFF80712A41B20 (pvpanic.sys+0x1B20)" + crlf
	case fault == GuestPanic:
		return 1, "[    6.530118] Kernel panic - not syncing: Fatal exception in interrupt" + crlf
	case fault == GuestEmergency:
		return 1, "You are in " + highlight + "emergency mode" + plain + "." + crlf +
			"Cannot open access to console, the root account is locked." + crlf
	case fault == GuestBootManager:
		return 2, "Windows failed to start." + crlf + "    Status: 0xc000000e" + crlf
	case fault == GuestStopScreen:
		return 2, crlf + "!SAC>" + crlf + "Your PC ran into a problem and needs to restart." + crlf + "INACCESSIBLE_BOOT_DEVICE" + crlf
	case fault == GuestRecovers && (isWindows || spec.Marker == MarkerNone):
		return 1, "BdsDxe: failed to load " + firmwareDisk + ": Not Found" + crlf
	case fault == GuestRecovers:
		return 1, "[    4.871002] dracut-initqueue[311]: Warning: dracut-initqueue timeout - starting timeout scripts" + crlf
	}
	return 0, ""
}

// shutdownText is like the end of a boot in all but one word.
func shutdownText(spec Guest) string {
	switch {
	case spec.Marker != MarkerScripts:
		return ""
	case spec.OS == Windows:
		return windowsRunner + "Finished running shutdown scripts." + crlf
	}
	return linuxRunner + "Finished running shutdown scripts." + crlf
}

// chatter fills a whole buffer. All guests share it, to keep a large world small.
var chatter = sync.OnceValue(func() string {
	const line = "app[1204]: answered GET /status with 200 in 3 ms" + crlf
	return strings.Repeat(line, serialBufferSize/len(line)+1)
})

// lastPercent says how far a boot gets before its fault.
func lastPercent(spec Guest) int {
	atFault := halfway
	if spec.Boot > 0 {
		atFault = int(min(spec.FaultAfter, spec.Boot) * bootEnd / spec.Boot)
	}
	switch {
	case spec.Fault.letsBootFinish():
		return bootEnd
	case spec.Fault == GuestBootManager:
		return 0
	case spec.Fault == GuestHang:
		return min(atFault, bootEnd-1)
	}
	return min(atFault, halfway)
}

type timedText struct {
	at   time.Time
	text string
}

// script gives all that a boot prints on a port unless it is cut short, in order.
func (b *guestBoot) script(port int) []timedText {
	var lines []bootLine
	if port == 1 {
		lines = linesOf(b.spec)
		slices.SortStableFunc(lines, func(a, b bootLine) int { return a.percent - b.percent })
	} else if b.spec.OS == Windows && b.spec.Marker != MarkerNone {
		lines = windowsPorts[port]
	}
	var script []timedText
	for _, line := range lines {
		if line.percent <= lastPercent(b.spec) {
			script = append(script, timedText{b.began.Add(b.spec.Boot * time.Duration(line.percent) / bootEnd), line.text})
		}
	}
	faultPort, text := faultText(b.spec)
	switch {
	case faultPort != port:
	case !b.spec.Fault.letsBootFinish():
		script = append(script, timedText{b.faultTime(), text})
	default:
		// A passing failure follows the banner and precedes the end, even in a boot that takes no time.
		failure := timedText{b.began.Add(min(b.spec.FaultAfter, b.spec.Boot)), text}
		script = slices.Insert(script, 1, failure)
		slices.SortStableFunc(script, func(a, b timedText) int { return a.at.Compare(b.at) })
	}
	return script
}

// print writes what the boot has printed on a port by now.
func (b *guestBoot) print(out *strings.Builder, host string, port int, now time.Time) {
	write := func(line timedText) {
		text := strings.ReplaceAll(line.text, "{log}", line.at.UTC().Format(time.Stamp)+" {host}")
		text = strings.ReplaceAll(text, "{date}", line.at.UTC().Format(time.RFC1123Z))
		out.WriteString(strings.ReplaceAll(text, "{host}", host))
	}
	hasEnded := reached(b.ended, now)
	if hasEnded {
		now = b.ended
	}
	for _, line := range b.script(port) {
		if reached(line.at, now) {
			write(line)
		}
	}
	if port == 1 && b.withWorld && b.spec.Scrolled {
		out.WriteString(chatter())
	}
	if port == 1 && hasEnded && !b.finished.IsZero() {
		write(timedText{b.ended, shutdownText(b.spec)})
	}
}
