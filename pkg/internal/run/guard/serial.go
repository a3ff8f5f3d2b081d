package guard

import (
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads a boot from serial output. That can hold secrets, so only our own phrases leave it.

// A boot begins with the firmware's banner. What a shutdown prints ends the one before, even if no banner has followed yet.
var boundaries = []string{
	"BdsDxe: loading Boot", "UEFI: Attempting to start image", "SeaBIOS (version",
	"shutdown scripts", "reboot: Power down", "reboot: Restarting system", "systemd-shutdown[",
}

const loginPrompt = " login: "

// milestone is a phrase that shows how far a boot has got.
type milestone struct {
	phrase string
	stage  fleet.BootStage
	// followsFailures is set if a guest in emergency mode prints it too.
	followsFailures bool
}

var milestones = []milestone{
	{phrase: "Finished running startup scripts", stage: fleet.ScriptsFinished},
	{phrase: "No startup scripts to run", stage: fleet.ScriptsFinished},
	{phrase: "Finished Google Compute Engine Startup Scripts", stage: fleet.ScriptsFinished},
	{phrase: "Finished google-startup-scripts.service", stage: fleet.ScriptsFinished},
	{phrase: "No startup scripts found in metadata", stage: fleet.ScriptsFinished},
	{phrase: "Reached target Multi-User System", stage: fleet.SystemStarted},
	{phrase: "Reached target multi-user.target", stage: fleet.SystemStarted},
	{phrase: cloudInitEnd, stage: fleet.SystemStarted},
	{phrase: loginPrompt, stage: fleet.LoginOffered},
	// Each user's own systemd prints this too.
	{phrase: "Startup finished in", stage: fleet.LoginOffered, followsFailures: true},
	{phrase: "GCE Agent Started", stage: fleet.AgentStarted, followsFailures: true},
	{phrase: "Google Guest Agent (version", stage: fleet.AgentStarted, followsFailures: true},
}

// fatal phrases mean that the boot will not go on.
var fatal = []string{
	"Kernel panic - not syncing", "VFS: Unable to mount root fs", "-- System halted", "No working init found",
	"You are in emergency mode", "Give root password for maintenance", "Cannot open access to console, the root account is locked",
	"dracut: FATAL:", "Failed to mount /sysroot", "Gave up waiting for root file system device", "Dropping to a shell!",
	"grub rescue>", "Minimal BASH-like line editing is supported", "error: you need to load the kernel first",
	"UNEXPECTED INCONSISTENCY; RUN fsck MANUALLY", "Failed to load SELinux policy", windowsCrash,
}

// doubtful phrases can come before a boot that succeeds, so they count only if nothing follows them in time.
var doubtful = []string{
	"dracut-initqueue timeout", "No bootable device", "BdsDxe: failed to load Boot", "Invalid partition table!", "Security Violation",
}

// fatalOnSecondPort are what Windows shows there, while the first port looks normal.
var fatalOnSecondPort = []string{
	"Windows failed to start", "Status: 0xc0", "BOOTMGR is missing",
	"Your PC ran into a problem", "INACCESSIBLE_BOOT_DEVICE", "UNMOUNTABLE_BOOT_VOLUME", "CRITICAL_PROCESS_DIED", "*** STOP: 0x", "!SAC>",
}

// These two phrases stand for lines that vary.
const (
	cloudInitEnd = "Cloud-init finished"
	windowsCrash = "Dumping stack trace in pvpanic.sys"
)

var (
	escapes       = regexp.MustCompile(`(\x1b|\\x1[bB])\[[0-9;?=]*[A-Za-z]`)
	cloudInitLine = regexp.MustCompile(`Cloud-init v\. \S+ finished at`)
)

// plainText gives each phrase one spelling, and drops what only looks like one.
func plainText(output string) string {
	output = cloudInitLine.ReplaceAllString(escapes.ReplaceAllString(output, ""), cloudInitEnd)
	if before, trace, found := strings.Cut(output, "Dumping stack trace:"); found {
		output = before + strings.ReplaceAll(trace, "pvpanic.sys", windowsCrash)
	}
	return strings.ReplaceAll(output, "Last"+loginPrompt, "")
}

// lastOf finds the phrase that comes last; at is -1 if there is none.
func lastOf(text string, phrases []string) (phrase string, at int) {
	at = -1
	for _, candidate := range phrases {
		if found := strings.LastIndex(text, candidate); found > at {
			phrase, at = candidate, found
		}
	}
	return phrase, at
}

// bootLog is what the first port shows of the latest boot.
type bootLog struct {
	// stage is the furthest that it has got, as phrase shows.
	stage  fleet.BootStage
	phrase string
	// failure and doubt are phrases that no later success outranks.
	failure, doubt      string
	hasAgent, isWindows bool
	// isScrolled is set if the beginning of the boot is no longer there.
	isScrolled bool
	sum        uint32
}

func readBoot(output gce.SerialOutput) bootLog {
	text := plainText(output.Text)
	_, begins := lastOf(text, boundaries)
	log := bootLog{
		isScrolled: output.Start > 0 && begins < 0, isWindows: strings.Contains(text, "Windows Boot Manager"),
		sum: crc32.ChecksumIEEE([]byte(output.Text)),
	}
	text = text[max(0, begins):]
	lastSign, lastSuccess := -1, -1
	for _, m := range milestones {
		at := strings.LastIndex(text, m.phrase)
		if at < 0 {
			continue
		}
		if m.stage > log.stage {
			log.stage, log.phrase = m.stage, strings.TrimSpace(m.phrase)
		}
		if !m.followsFailures {
			lastSuccess = max(lastSuccess, at)
		}
		lastSign, log.hasAgent = max(lastSign, at), log.hasAgent || m.stage == fleet.AgentStarted
	}
	if phrase, at := lastOf(text, fatal); at > lastSuccess {
		log.failure = phrase
	}
	if phrase, at := lastOf(text, doubtful); at > lastSign {
		log.doubt = phrase
	}
	return log
}

// failureOnSecondPort is empty if the healthy prompt has followed.
func failureOnSecondPort(output gce.SerialOutput) string {
	text := plainText(output.Text)
	phrase, at := lastOf(text, fatalOnSecondPort)
	if strings.LastIndex(strings.ReplaceAll(text, "!SAC>", "....."), "SAC>") > at {
		return ""
	}
	return phrase
}
