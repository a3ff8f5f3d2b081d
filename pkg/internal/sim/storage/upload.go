package storage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"

	storageapi "google.golang.org/api/storage/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The limits on an object, in bytes.
const (
	longestName  = 1024
	mostMetadata = 8 << 10
)

// readUpload gives the object that a request describes.
func readUpload(r *core.Request) (*object, error) {
	o := &object{resource: &storageapi.Object{}}
	switch uploadType := r.Query.Get("uploadType"); uploadType {
	case "media":
		o.content, o.resource.ContentType = r.Body, r.ContentType
	case "multipart":
		if err := o.readParts(r); err != nil {
			return nil, core.BadRequestError("The multipart upload is malformed: %v", err)
		}
	default:
		return nil, core.InvalidField("uploadType", uploadType, "The simulator takes media and multipart uploads.")
	}
	o.resource.Name = cmp.Or(r.Query.Get("name"), o.resource.Name)
	if name := o.resource.Name; name == "" || len(name) > longestName {
		return nil, core.InvalidField("name", name, "An object's name has 1 to 1024 bytes.")
	}
	metadata := 0
	for key, value := range o.resource.Metadata {
		metadata += len(key) + len(value)
	}
	if metadata > mostMetadata {
		return nil, core.BadRequestError("The custom metadata is larger than 8 KiB.")
	}
	return o, nil
}

// readParts reads the resource, and then the data.
func (o *object) readParts(r *core.Request) error {
	_, parameters, err := mime.ParseMediaType(r.ContentType)
	if err != nil {
		return err
	}
	parts := multipart.NewReader(bytes.NewReader(r.Body), parameters["boundary"])
	resource, err := parts.NextPart()
	if err != nil {
		return err
	}
	if err := json.NewDecoder(resource).Decode(o.resource); err != nil {
		return err
	}
	data, err := parts.NextPart()
	if err != nil {
		return err
	}
	o.resource.ContentType = cmp.Or(o.resource.ContentType, data.Header.Get("Content-Type"))
	o.content, err = io.ReadAll(data)
	return err
}
