// Package fakestorage holds the bucket backend to a Cloud Storage that others have
// written, fake-gcs-server. Its tests have the build tag "storage": run `make test-storage`.
package fakestorage
