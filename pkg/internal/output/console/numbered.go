package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

// This file asks in plain lines, for a terminal that takes no codes. The library's plain mode cannot search, nor be cancelled.

// Up to mostOffered options are printed unasked, as in gcloud. Of more, only a screenful is, so that the title stays in view.
const (
	mostOffered = 50
	screenful   = 18
)

// askByNumber takes an answer that is no number for a search, which narrows the list and numbers it afresh.
func (c *Console) askByNumber(ctx context.Context, p prompt.Prompt) ([]int, error) {
	options, several := p.Answers, p.TakesSeveral
	c.Say("%s", p.Question)
	offered := matching(options, "")
	c.offer(options, offered, mostOffered)
	question, hasDefault := "Please enter your numeric choice: ", !several && !p.IsOpen
	if several {
		question = "Please enter a search word, or your choices, such as 1,3-5 or all: "
	} else if hasDefault {
		question = "Please enter your numeric choice (1): "
	}
	for {
		answer, err := c.readAnswer(ctx, question)
		switch {
		case err == nil && answer == "" && hasDefault:
			return []int{0}, nil
		case err != nil || answer == "":
			return nil, cmp.Or(err, prompt.ErrDeclined)
		}
		picked, found := parseChoices(answer, len(offered)), matching(options, strings.TrimPrefix(answer, "/"))
		switch isNumbers := strings.Trim(answer, "0123456789,- ") == "" || len(picked) > 0; {
		case len(picked) == 1 || several && len(picked) > 1:
			for i, position := range picked {
				picked[i] = offered[position]
			}
			return picked, nil
		case hasDefault:
			// A search would change what 1 means.
			c.Say("Enter a number from 1 to %d, or nothing for 1.", len(offered))
		case isNumbers:
			c.Say("Enter a number from 1 to %d, or nothing to cancel. To search for digits, put / first.", len(offered))
		case answer == "list":
			c.offer(options, offered, len(offered))
		case len(found) == 0:
			c.Say("Nothing matches %q. Enter another word, a number from 1 to %d, or nothing to cancel.", answer, len(offered))
		default:
			offered = found
			c.Say("%d of %d match, and `all` now means these. Enter / for the whole list.", len(offered), len(options))
			c.offer(options, offered, mostOffered)
		}
	}
}

// matching gives the indexes of the options that have every word of the search.
func matching(options []string, search string) (indexes []int) {
	words := strings.Fields(strings.ToLower(search))
	for i, option := range options {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(option), word) }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (c *Console) offer(options []string, offered []int, most int) {
	if len(offered) > most {
		most = screenful
	}
	var lines []string
	for position, index := range offered[:min(len(offered), most)] {
		lines = append(lines, fmt.Sprintf(" [%d] %s", position+1, text.Line(options[index])))
	}
	if len(offered) > most {
		lines = append(lines, fmt.Sprintf("... and %d more, which `all` includes. Enter `list` to see them.", len(offered)-most))
	}
	c.Say("%s", strings.Join(lines, "\n"))
}

// parseChoices returns nil unless the whole answer is valid.
func parseChoices(answer string, options int) (picked []int) {
	if strings.EqualFold(answer, "all") {
		answer = "1-" + strconv.Itoa(options)
	}
	for part := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if first < 1 || last < first || last > options {
			return nil
		}
		for i := first; i <= last; i++ {
			picked = append(picked, i-1)
		}
	}
	return picked
}
