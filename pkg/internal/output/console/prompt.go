package console

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// ErrDeclined is returned when the user says no, or gives no answer.
var ErrDeclined = errors.New("cancelled; nothing was changed")

// TakeInput hands standard input over to be read as a file. Questions are then
// answered at the terminal itself, if there is one.
func (c *Console) TakeInput() io.Reader {
	in := c.in
	c.in = strings.NewReader("")
	if terminal(c.err) != nil {
		device := "/dev/tty"
		if runtime.GOOS == "windows" {
			device = "CONIN$"
		}
		if keyboard, err := os.Open(device); err == nil {
			c.in = keyboard
		}
	}
	return in
}

// Interactive reports whether somebody can see a question and answer it.
func (c *Console) Interactive() bool { return terminal(c.in) != nil && terminal(c.err) != nil }

func (c *Console) ask(ctx context.Context, question string) (string, error) {
	c.EndProgress()
	c.messages.put(text.Lines(question))
	if c.answers == nil {
		c.answers = bufio.NewReader(c.in)
	}
	answered := make(chan string, 1)
	go func() {
		defer close(answered)
		if line, err := c.answers.ReadString('\n'); err == nil {
			answered <- line
		}
	}()
	select {
	case line, ok := <-answered:
		if ok {
			return strings.TrimSpace(line), nil
		}
		c.messages.put("\n")
		return "", ErrDeclined
	case <-ctx.Done():
		c.messages.put("\n")
		return "", ctx.Err()
	}
}

// Confirm asks whether to go on. Only yes is yes.
func (c *Console) Confirm(ctx context.Context) error {
	for {
		answer, err := c.ask(ctx, "Do you want to continue (y/N)? ")
		switch answer = strings.ToLower(answer); {
		case err != nil || answer == "y" || answer == "yes":
			return err
		case answer == "" || answer == "n" || answer == "no":
			return ErrDeclined
		}
	}
}
