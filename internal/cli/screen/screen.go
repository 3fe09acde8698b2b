// Package screen prints tables and notes for people. It spells out control characters, so that text from a file or a
// cluster cannot act on the terminal. Start with Screen.
package screen

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Style is a terminal's code for a colour or a weight.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Cell is a piece of text in one style.
type Cell struct {
	Text  string
	Style Style
}

// Row is one line of a table.
type Row []Cell

// Cells returns texts as plain cells.
func Cells(texts ...string) Row {
	row := make(Row, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Screen is an output. Whatever is printed through it stays text: control characters are spelled out.
type Screen struct {
	Out    io.Writer
	Colour bool
}

// Line prints one line.
func (s Screen) Line(style Style, text string) {
	fmt.Fprintln(s.Out, s.paint(Cell{Safe(text), style}))
}

// Section prints an empty line and a title.
func (s Screen) Section(title string) {
	s.Line(Plain, "")
	s.Line(Bold, title)
}

// Notes prints a section of lines, if there are any.
func (s Screen) Notes(title string, style Style, lines []string) {
	if len(lines) > 0 {
		s.Section(title)
	}
	for _, line := range lines {
		s.Line(style, "- "+line)
	}
}

// Table prints rows in columns below a header.
func (s Screen) Table(header []string, rows []Row) {
	(&Table{Screen: s}).Print(header, rows)
}

// maxWidth keeps one very long cell from padding every other row to its size. Such a cell sticks out instead.
const maxWidth = 160

// Table remembers the widths of its columns, for rows that come later.
type Table struct {
	Screen
	widths []int
}

// Print prints rows, below a header unless that is nil.
func (t *Table) Print(header []string, rows []Row) {
	if header != nil {
		titles := Cells(header...)
		for i := range titles {
			titles[i].Style = Bold
		}
		rows = append([]Row{titles}, rows...)
	}
	for _, row := range rows {
		for i, cell := range row {
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			if width := utf8.RuneCountInString(Safe(cell.Text)); width <= maxWidth {
				t.widths[i] = max(t.widths[i], width)
			}
		}
	}
	var text strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			cell.Text = Safe(cell.Text)
			line += t.paint(cell) + strings.Repeat(" ", max(0, t.widths[i]-utf8.RuneCountInString(cell.Text))+2)
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	fmt.Fprint(t.Out, text.String())
}

func (s Screen) paint(cell Cell) string {
	if !s.Colour || cell.Style == Plain || cell.Text == "" {
		return cell.Text
	}
	return "\x1b[" + string(cell.Style) + "m" + cell.Text + "\x1b[0m"
}

// Safe spells out what a terminal would act on.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
