// Package prompt owns what a question to the user consists of, whoever asks it and however it is shown.
package prompt

import "errors"

// Prompt is a question with a list of answers.
type Prompt struct {
	// Facts are what the user has to know to answer, and come first.
	Facts    []string
	Question string
	// Answers begin with the one that Enter takes, unless IsOpen or TakesSeveral is set: then Enter alone chooses nothing.
	Answers      []string
	IsOpen       bool
	TakesSeveral bool
}

// ErrDeclined is returned when the user says no, or gives no answer.
var ErrDeclined = errors.New("cancelled; nothing was changed")
