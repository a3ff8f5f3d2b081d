// Command dist builds the release archives and their checksums. It runs at the
// top of the checkout, and needs nothing but Go.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

const (
	program = "soletenant"
	// versionVariable is the one that the Makefile's LDFLAGS set.
	versionVariable = "github.com/soletenant/soletenant/pkg/cli.stamped"
)

type platform struct{ os, arch string }

var platforms = []platform{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

func (p platform) binaryName() string {
	if p.os == "windows" {
		return program + ".exe"
	}
	return program
}

// completionFiles have the names under which each shell looks for them.
var completionFiles = []struct{ shell, name string }{
	{"bash", program + ".bash"}, {"zsh", "_" + program}, {"fish", program + ".fish"}, {"powershell", program + ".ps1"},
}

// A version becomes part of file names and of the linker's flags.
var validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "devel", "version to stamp, and to name the archives by")
	out := flag.String("out", "dist", "folder for the archives")
	flag.Parse()
	if err := release(*version, *out); err != nil {
		log.Fatal("dist: ", err)
	}
}

func release(version, out string) error {
	if !validVersion.MatchString(version) {
		return fmt.Errorf("version %q may hold only letters, digits and .+_-", version)
	}
	documents, err := readFiles(os.DirFS("."), "LICENSE", "README.md", "docs")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	native, err := build(platform{runtime.GOOS, runtime.GOARCH}, version, scratch)
	if err != nil {
		return err
	}
	if err := checkStamp(native, version); err != nil {
		return err
	}
	completions, err := generateCompletions(native)
	if err != nil {
		return err
	}
	var archives []string
	for _, p := range platforms {
		path, err := build(p, version, scratch)
		if err != nil {
			return err
		}
		binary, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		archive, err := writeArchive(out, version, p, slices.Concat([]file{{p.binaryName(), 0o755, binary}}, documents, completions))
		if err != nil {
			return err
		}
		log.Print(archive)
		archives = append(archives, archive)
	}
	return writeChecksums(filepath.Join(out, program+"_"+version+"_checksums.txt"), archives)
}

// build returns the path of the binary. Each platform has its own, so that the
// one that printed the completions is not linked again.
func build(p platform, version, scratch string) (string, error) {
	path := filepath.Join(scratch, p.os+"_"+p.arch, p.binaryName())
	command := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X "+versionVariable+"="+version, "-o", path, "./cmd/"+program)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("building for %s/%s: %w", p.os, p.arch, err)
	}
	return path, nil
}

// checkStamp exists because the linker says nothing when -X names a variable that has moved.
func checkStamp(native, version string) error {
	printed, err := output(native, "version")
	if err == nil && string(printed) != program+" "+version+"\n" {
		err = fmt.Errorf("%s did not take the version: the binary says %q", versionVariable, printed)
	}
	return err
}

func generateCompletions(native string) ([]file, error) {
	var files []file
	for _, completion := range completionFiles {
		script, err := output(native, "completion", completion.shell)
		if err != nil {
			return nil, fmt.Errorf("completions for %s: %w", completion.shell, err)
		}
		files = append(files, file{"completions/" + completion.name, 0o644, script})
	}
	return files, nil
}

func output(binary string, args ...string) ([]byte, error) {
	command := exec.Command(binary, args...)
	command.Stderr = os.Stderr
	return command.Output()
}
