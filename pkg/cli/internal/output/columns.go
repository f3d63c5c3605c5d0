package output

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const columnGap = "  "

// Columns aligns cells under a header. An empty cell is a dash, and no cell can move the cursor or break its line.
func Columns(header []string, rows [][]string) string {
	return render(printableCells(header, rows))
}

func printableCells(header []string, rows [][]string) [][]string {
	cells := make([][]string, 0, len(rows)+1)
	for _, row := range append([][]string{header}, rows...) {
		printable := make([]string, len(row))
		for i, cell := range row {
			printable[i] = cmp.Or(Printable(cell), "-")
		}
		cells = append(cells, printable)
	}
	return cells
}

func render(cells [][]string) string {
	var text strings.Builder
	bare := tw.Rendition{
		Borders:  tw.BorderNone,
		Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
	}
	table := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(bare)),
		tablewriter.WithPadding(tw.Padding{Right: columnGap, Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	// Cells that are strings always convert, and a builder takes everything.
	_ = table.Bulk(cells)
	_ = table.Render()
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// Fit says how a table gives way when it is wider than the screen. No number is ever cut.
type Fit struct {
	// Width is that of the screen. With 0, everything stays.
	Width int
	// Names are the headings of the columns whose cells may be shortened.
	Names []string
	// Spare are the headings of the columns that may be left out, the least useful first.
	Spare []string
}

// readableName is the width below which a name is shortened only after every spare column has gone.
const readableName = 20

// Columns is the function of that name, within the width.
func (f Fit) Columns(header []string, rows [][]string) string {
	cells := printableCells(header, rows)
	if f.Width <= 0 {
		return render(cells)
	}
	f.shortenNames(cells, readableName)
	for _, heading := range f.Spare {
		column := slices.Index(cells[0], heading)
		if column < 0 || f.excess(cells) <= 0 {
			continue
		}
		for i := range cells {
			cells[i] = slices.Delete(cells[i], column, column+1)
		}
	}
	f.shortenNames(cells, 0)
	return render(cells)
}

// excess is by how much the table is too wide. The screen's last column stays empty, so that no line wraps.
func (f Fit) excess(cells [][]string) int {
	total := len(columnGap) * (len(cells[0]) - 1)
	for column := range cells[0] {
		total += widthOf(cells, column)
	}
	return total - (f.Width - 1)
}

func widthOf(cells [][]string, column int) (width int) {
	for _, row := range cells {
		width = max(width, twwidth.Width(row[column]))
	}
	return width
}

func (f Fit) shortenNames(cells [][]string, least int) {
	for _, heading := range f.Names {
		column := slices.Index(cells[0], heading)
		width := max(widthOf(cells, column)-f.excess(cells), least, len(heading))
		for _, row := range cells {
			row[column] = shorten(row[column], width)
		}
	}
}

// shorten cuts from the middle, because names tend to differ at their ends.
func shorten(name string, width int) string {
	if twwidth.Width(name) <= width {
		return name
	}
	head := twwidth.Truncate(name, (width-1)/2) + "…"
	tail := []rune(name)
	tail = tail[max(len(tail)-width, 0):]
	for twwidth.Width(head+string(tail)) > width {
		tail = tail[1:]
	}
	return head + string(tail)
}

// Printable spells out, as Go would, every character that a terminal obeys or hides instead of showing it.
func Printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; unicode.IsGraphic(r) && utf8.ValidString(character) {
			b.WriteString(character)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(character), `"`))
		}
		text = text[size:]
	}
	return b.String()
}
