package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
)

// This file asks with a list that the arrow keys move in.

// askInList leaves the question and its answer on the screen, in place of the list.
func (c *Console) askInList(ctx context.Context, p prompt.Prompt) ([]int, error) {
	ask, summary := c.chooseOne, func(picked []int) string { return p.Answers[picked[0]] }
	if p.TakesSeveral {
		ask, summary = c.chooseSeveral, func(picked []int) string { return fmt.Sprintf("%d of %d", len(picked), len(p.Answers)) }
	}
	picked, err := ask(ctx, p)
	switch {
	case err != nil:
		return nil, err
	case len(picked) == 0:
		c.Say("Nothing was chosen. In a list, the space bar chooses and Enter goes on.")
		return nil, prompt.ErrDeclined
	}
	c.SayWrapped(p.Question)
	c.SayWrapped("> " + summary(picked))
	return picked, nil
}

func optionsOf(p prompt.Prompt) (options []huh.Option[int]) {
	for position, answer := range p.Answers {
		options = append(options, huh.NewOption(text.Line(answer), position))
	}
	return options
}

func (c *Console) chooseOne(ctx context.Context, p prompt.Prompt) ([]int, error) {
	const none = -1
	options, picked := optionsOf(p), 0
	if p.IsOpen {
		options, picked = append([]huh.Option[int]{huh.NewOption("Cancel", none)}, options...), none
	}
	err := c.runList(ctx, huh.NewSelect[int]().Title(p.Question).Options(options...).Value(&picked))
	if err == nil && picked == none {
		err = prompt.ErrDeclined
	}
	return []int{picked}, err
}

func (c *Console) chooseSeveral(ctx context.Context, p prompt.Prompt) (picked []int, err error) {
	const mostRows, rowsAround = 15, 4
	options := optionsOf(p)
	for i := range options {
		// A row that wrapped would push the others out of the list. The library tells rows apart by their text.
		const marks = len("| > [x] ") + 1
		options[i].Key = ansi.Truncate(options[i].Key, max(c.ErrScreen().Width-marks, strings.Index(options[i].Key, " ")), "")
	}
	list := huh.NewMultiSelect[int]().Title(p.Question).Options(options...).Value(&picked)
	// The title takes one of the list's own rows.
	list.Height(1 + max(1, min(len(p.Answers), mostRows, c.ErrScreen().Height-rowsAround)))
	err = c.runList(ctx, list, tea.WithFilter(func(_ tea.Model, message tea.Msg) tea.Msg { return duringSearch(list, message) }))
	return picked, err
}

// duringSearch mends two things about the keys that are pressed while a search is being typed.
func duringSearch(list *huh.MultiSelect[int], message tea.Msg) tea.Msg {
	pressed, isKey := message.(tea.KeyPressMsg)
	if !isKey || !list.GetFiltering() {
		return message
	}
	keys := listKeys().MultiSelect
	switch _, hasRow := list.Hovered(); {
	case !hasRow && pressed.Text == "" && key.Matches(pressed, keys.Down, keys.HalfPageDown):
		// These would take the library's cursor out of the list, and the next key would crash it.
		return nil
	case hasRow && pressed.Code == tea.KeySpace:
		// Space chooses, as the help line says, so the search has to end first.
		list.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	}
	return message
}

func listKeys() *huh.KeyMap {
	keys := huh.NewDefaultKeyMap()
	// An Enter that was typed before the list appeared arrives as Ctrl-J, which must not move to another answer.
	enter := key.NewBinding(key.WithKeys("enter", "ctrl+j"), key.WithHelp("enter", "go on"))
	keys.Select.Submit, keys.MultiSelect.Submit = enter, enter
	keys.Select.Down.SetKeys("down", "j", "ctrl+n")
	keys.Select.Filter.Unbind()
	keys.MultiSelect.Toggle.SetHelp("space", "choose")
	keys.MultiSelect.Filter.SetHelp("/", "search")
	keys.MultiSelect.SetFilter.SetHelp("enter", "end the search")
	keys.MultiSelect.SelectAll.SetHelp("ctrl+a", "all")
	keys.MultiSelect.SelectNone.SetHelp("ctrl+a", "none")
	return keys
}

func (c *Console) runList(ctx context.Context, list huh.Field, more ...tea.ProgramOption) error {
	c.messages.drain(0)
	// Signals are the command's to handle. They end ctx, and the library then restores the terminal.
	options := append(more, tea.WithInput(c.in), tea.WithOutput(c.err), tea.WithoutSignalHandler())
	form := huh.NewForm(huh.NewGroup(list)).WithTheme(huh.ThemeFunc(plainTheme)).WithKeyMap(listKeys()).WithProgramOptions(options...)
	err := form.RunWithContext(ctx)
	if errors.Is(err, huh.ErrUserAborted) {
		return ErrInterrupted
	}
	return cmp.Or(ctx.Err(), err)
}

// plainTheme has no colours, so that it reads on any background.
func plainTheme(isDark bool) *huh.Styles {
	theme := huh.ThemeBase(isDark)
	theme.Focused.Title = theme.Focused.Title.Bold(true)
	theme.Focused.SelectedOption = theme.Focused.SelectedOption.Bold(true)
	theme.Help.ShortKey, theme.Help.ShortDesc, theme.Help.ShortSeparator = theme.Focused.Title, theme.Form.Base, theme.Form.Base
	return theme
}
