package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// modified is fixed, so that the same source gives the same checksums.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// readFiles reads each named file, and all that is under each named folder.
func readFiles(source fs.FS, names ...string) (files []file, err error) {
	for _, name := range names {
		err := fs.WalkDir(source, name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(source, path)
			files = append(files, file{path, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// writeArchive returns the path of an archive that unpacks into one folder of its own name.
func writeArchive(out, version string, p platform, files []file) (string, error) {
	folder := program + "_" + version + "_" + p.os + "_" + p.arch
	extension, pack := ".tar.gz", packTarball
	if p.os == "windows" {
		extension, pack = ".zip", packZip
	}
	var packed bytes.Buffer
	if err := pack(&packed, folder, files); err != nil {
		return "", err
	}
	path := filepath.Join(out, folder+extension)
	return path, os.WriteFile(path, packed.Bytes(), 0o644)
}

func packTarball(w io.Writer, folder string, files []file) error {
	compressor := gzip.NewWriter(w)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func packZip(w io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// writeChecksums writes what `sha256sum -c` reads, in the archives' own folder.
func writeChecksums(path string, archives []string) error {
	var lines []byte
	for _, archive := range archives {
		content, err := os.ReadFile(archive)
		if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%x  %s\n", sha256.Sum256(content), filepath.Base(archive))
	}
	return os.WriteFile(path, lines, 0o644)
}
