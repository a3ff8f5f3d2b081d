//go:build linux

package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// writeRows makes a file whose rows each take their number.
func writeRows(path, head, row, tail string, rows int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	_, _ = w.WriteString(head)
	for i := range rows {
		_, _ = fmt.Fprintf(w, row, i)
	}
	_, _ = w.WriteString(tail)
	return cmp.Or(w.Flush(), file.Close())
}

func writeWorkbook(path string, rows int) error {
	book := excelize.NewFile()
	sheet, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return err
	}
	err = sheet.SetRow("A1", []any{"name", "zone", "node_group", "wave", "owner", "remark"})
	for i := 0; i < rows && err == nil; i++ {
		err = sheet.SetRow(fmt.Sprintf("A%d", i+2), []any{fmt.Sprint("vm-", i), "us-central1-a", "prod", 1, "payments", strings.Repeat("x", 100)})
	}
	return cmp.Or(err, sheet.Flush(), book.SaveAs(path))
}

// BenchmarkLargestFiles lists the VMs of files that are just within the limits.
func BenchmarkLargestFiles(b *testing.B) {
	const rows = 249_000
	listed := `,{"name": "vm-%d", "zone": "us-central1-a", "disks": [` + strings.Repeat(`{"boot": true}, `, 128) + "{}]}\n"
	typed := "- name: vm-%d\n  zone: us-central1-a\n  node_group: prod\n  wave: 1\n"
	for i := range 7 {
		typed += fmt.Sprintf("  remark%d: fourteen chars\n", i)
	}
	for _, file := range []struct {
		name  string
		write func(path string) error
	}{
		{"listing.json", func(path string) error { return writeRows(path, `["first"`, listed, "]", rows) }},
		{"batch.yaml", func(path string) error { return writeRows(path, "", typed, "", 165_000) }},
		{"batch.xlsx", func(path string) error { return writeWorkbook(path, 120_000) }},
	} {
		b.Run(file.name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), file.name)
			if err := file.write(path); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				c := measure(b, "", "list --from-file "+path)
				atMost(b, c.megabytes, 4096, "MB")
				b.ReportMetric(c.wall.Seconds(), "wall-s")
			}
		})
	}
}
