package admin

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

func intervalFlag() *cmdline.Value[time.Duration] {
	return cmdline.Length("--interval", "How often the view is renewed").
		Default("2s").
		Check(positive[time.Duration]("The interval"))
}

// showsTables reports whether the command's own table is wanted, and not a document.
func (c *call) showsTables() bool { return c.out.Format == "" || c.out.Format == output.Table }

// printTable prints the table, or the records that it stands for if --output asks for a document.
func (c *call) printTable(records any, table func(width int) string) error {
	if c.showsTables() {
		width, _ := terminal.Size(c.session.Stdout)
		_, err := fmt.Fprint(c.session.Stdout, table(width))
		return err
	}
	document, err := output.ValueOf(records)
	if err != nil {
		return err
	}
	return c.out.JSON(document)
}

// repeat calls show until the user interrupts it.
func (c *call) repeat(interval time.Duration, show func(isFirst bool) error) error {
	ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.ctx = ctx
	for isFirst := true; ; isFirst = false {
		err := show(isFirst)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if err := c.session.letHolderLeave(); err != nil {
			return err
		}
		if delay.For(ctx, interval) != nil {
			return nil
		}
	}
}

// watch redraws a view in place. It changes no mode of the terminal, so that any end leaves that usable.
func (c *call) watch(interval time.Duration, draw func(width int) (string, error)) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	return c.repeat(interval, func(isFirst bool) error {
		width, height := terminal.Size(c.session.Stdout)
		view, err := draw(width)
		if err != nil && (isFirst || c.ctx.Err() != nil) {
			return err
		}
		if err != nil { // The broker may be back in a moment.
			view = output.Printable(err.Error()) + "\n"
		}
		view = strings.ReplaceAll(clip(view, width, height), "\n", clearLine+"\n")
		_, err = fmt.Fprint(c.session.Stdout, home, view, clearBelow)
		return err
	})
}

// clip drops the lines that would make the screen scroll. A line that is too long wraps, so that nothing in it is lost.
func clip(view string, width, height int) string {
	if width <= 0 || height <= 1 {
		return view
	}
	var kept strings.Builder
	rows := 0
	for line := range strings.Lines(view) {
		rows += 1 + max(len([]rune(line))-2, 0)/width
		if rows >= height {
			break
		}
		kept.WriteString(line)
	}
	return kept.String()
}
