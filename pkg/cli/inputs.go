package cli

import (
	"io"
	"os"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
)

// load reads a file, or for "-" standard input, and marks it as one that nothing may overwrite.
// A command that asks reads its flags again after each answer, and has to find the same bytes.
func (a *app) load(path string, limit int64) (request.Input, error) {
	if kept, isKept := a.loaded[path]; isKept {
		return kept, nil
	}
	var stdin io.Reader
	if path == "-" {
		stdin = a.console.TakeInput()
	} else if info, err := os.Stat(path); err == nil {
		a.inputs = append(a.inputs, info)
	}
	input, err := request.Load(path, stdin, limit)
	if err == nil && a.loaded != nil {
		a.loaded[path] = input
	}
	return input, err
}

func (a *app) readFile(path string, limit int64) (request.File, error) {
	input, err := a.load(path, limit)
	if err != nil {
		return request.File{}, err
	}
	return input.Text()
}
