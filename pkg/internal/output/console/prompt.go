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
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

// ErrInterrupted is returned for a Ctrl-C in a list, which gets it as a key and not as a signal.
var ErrInterrupted = errors.New("interrupted")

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

// mostInList is what a list draws without lagging behind the keys.
const mostInList = 1000

// Ask returns the positions of the answers that were chosen, at least one.
func (c *Console) Ask(ctx context.Context, p prompt.Prompt) ([]int, error) {
	const mostFacts = 10
	c.EndProgress()
	c.Say("")
	for _, fact := range p.Facts[:min(len(p.Facts), mostFacts)] {
		c.SayWrapped(fact)
	}
	if len(p.Facts) > mostFacts {
		c.Say("... and %d more like these.", len(p.Facts)-mostFacts)
	}
	if !c.Animated() || terminal(c.in) == nil || len(p.Answers) > mostInList {
		return c.askByNumber(ctx, p)
	}
	return c.askInList(ctx, p)
}

func (c *Console) readAnswer(ctx context.Context, question string) (string, error) {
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
		return "", prompt.ErrDeclined
	case <-ctx.Done():
		c.messages.put("\n")
		return "", ctx.Err()
	}
}

// Confirm asks whether to go on. Only yes is yes.
func (c *Console) Confirm(ctx context.Context) error {
	for {
		answer, err := c.readAnswer(ctx, "Do you want to continue (y/N)? ")
		switch answer = strings.ToLower(answer); {
		case err != nil || answer == "y" || answer == "yes":
			return err
		case answer == "" || answer == "n" || answer == "no":
			return prompt.ErrDeclined
		}
	}
}
