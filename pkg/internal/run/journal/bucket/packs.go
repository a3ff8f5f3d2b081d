package bucket

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
)

// A run of thousands of VMs has tens of thousands of segments. A pack is a copy of a hundred of
// them, under the number of the last. Where one is missing, its segments are read one by one.

const segmentsPerPack = 100

func (b Bucket) packs(id string) chain {
	return chain{bucket: b, prefix: b.Location.Prefix + "packs/" + id + "/", suffix: ".jsonl.gz"}
}

// pack is told of each segment in turn, and writes a pack in the background when it has one.
func (l *log) pack(ctx context.Context, number int64, content []byte) {
	if number%segmentsPerPack == 1 {
		l.unpacked, l.canPack = nil, true
	}
	if !l.canPack {
		return
	}
	l.unpacked = append(l.unpacked, content...)
	if number%segmentsPerPack != 0 {
		return
	}
	whole := l.unpacked
	l.packing.Go(func() {
		w := &write{name: l.bucket.packs(l.id).name(number), contentType: "application/gzip", content: compressed(whole)}
		_, _ = l.bucket.create(context.WithoutCancel(ctx), w)
	})
}

func compressed(content []byte) []byte {
	var packed bytes.Buffer
	// A buffer takes whatever it is given.
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(content)
	_ = zipper.Close()
	return packed.Bytes()
}

func unpacked(pack []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(pack))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipper)
}
