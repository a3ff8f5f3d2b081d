package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpackTarball(t *testing.T, packed []byte) (files []file) {
	decompressor, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for archive := tar.NewReader(decompressor); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		files = append(files, file{header.Name, header.FileInfo().Mode(), content})
	}
}

func unpackZip(t *testing.T, packed []byte) (files []file) {
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	must(t, err)
	for _, entry := range archive.File {
		content, err := fs.ReadFile(archive, entry.Name)
		must(t, err)
		files = append(files, file{entry.Name, entry.Mode(), content})
	}
	return files
}

func TestArchivesUnpackIntoOneFolderAndAreReproducible(t *testing.T) {
	for _, c := range []struct {
		platform                  platform
		folder, extension, binary string
		unpack                    func(*testing.T, []byte) []file
	}{
		{platform{"linux", "amd64"}, "soletenant_v1.2.3_linux_amd64", ".tar.gz", "soletenant", unpackTarball},
		{platform{"darwin", "arm64"}, "soletenant_v1.2.3_darwin_arm64", ".tar.gz", "soletenant", unpackTarball},
		{platform{"windows", "arm64"}, "soletenant_v1.2.3_windows_arm64", ".zip", "soletenant.exe", unpackZip},
	} {
		t.Run(c.folder, func(t *testing.T) {
			pack := func() []byte {
				out := t.TempDir()
				_, err := writeArchive(out, "v1.2.3", c.platform, []file{{c.platform.binaryName(), 0o755, []byte("code")}, {"docs/a.md", 0o644, []byte("page")}})
				must(t, err)
				packed, err := os.ReadFile(filepath.Join(out, c.folder+c.extension))
				must(t, err)
				return packed
			}
			want := []file{{c.folder + "/" + c.binary, 0o755, []byte("code")}, {c.folder + "/docs/a.md", 0o644, []byte("page")}}
			packed := pack()
			if got := c.unpack(t, packed); !reflect.DeepEqual(got, want) {
				t.Errorf("unpacked %v, want %v", got, want)
			}
			if !bytes.Equal(packed, pack()) {
				t.Error("packing the same files again gave other bytes")
			}
		})
	}
}

func TestOnlyNamedDocumentsAreReadAndNoneMayBeMissing(t *testing.T) {
	source := fstest.MapFS{"LICENSE": {Data: []byte("terms"), Mode: 0o600}, "docs/images/a.png": {Data: []byte("image")}, "go.mod": {}}
	got, err := readFiles(source, "LICENSE", "docs")
	must(t, err)
	if want := []file{{"LICENSE", 0o644, []byte("terms")}, {"docs/images/a.png", 0o644, []byte("image")}}; !reflect.DeepEqual(got, want) {
		t.Errorf("read %v, want %v", got, want)
	}
	if _, err := readFiles(source, "LICENSE", "README.md"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing README gave %v", err)
	}
}

func TestChecksumsAreInTheFormatOfSha256sum(t *testing.T) {
	out := t.TempDir()
	archive, checksums := filepath.Join(out, "a.zip"), filepath.Join(out, "checksums.txt")
	must(t, os.WriteFile(archive, []byte("abc"), 0o600))
	must(t, writeChecksums(checksums, []string{archive}))
	got, err := os.ReadFile(checksums)
	must(t, err)
	if want := "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a.zip\n"; string(got) != want {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

func TestVersionsUnfitForFileNamesAreRefused(t *testing.T) {
	for _, version := range []string{"", "release/1.0", "v1 beta", "-v1"} {
		if err := release(version, t.TempDir()); err == nil || !strings.Contains(err.Error(), "may hold only") {
			t.Errorf("version %q gave %v", version, err)
		}
	}
}

func TestTheMakefileStampsTheSameVariable(t *testing.T) {
	makefile, err := os.ReadFile("../../../../Makefile")
	must(t, err)
	if !strings.Contains(string(makefile), "-X "+versionVariable+"=") {
		t.Errorf("the Makefile does not set %s", versionVariable)
	}
}
