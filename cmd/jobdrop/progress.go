package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/jobdrop/jobdrop/internal/bundle"
)

// noReceiptWarningDelay is how long to wait for a first receipt before suggesting that the daemon is not running.
const noReceiptWarningDelay = 10 * time.Second

// progressPrinter prints a line on standard error for each state change of a run and, on a terminal, progress bars.
type progressPrinter struct {
	out       io.Writer
	name      string
	startTime time.Time
	lastLine  string
	display   *mpb.Progress // nil if out is not a terminal
	bars      map[string]*mpb.Bar
}

func newProgressPrinter(out io.Writer, name string) *progressPrinter {
	p := &progressPrinter{out: out, name: name, bars: map[string]*mpb.Bar{}}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.display = mpb.New(mpb.WithOutput(out), mpb.WithWidth(48))
		p.out = p.display
	}
	return p
}

func (p *progressPrinter) getBar(label string, total int64) *mpb.Bar {
	if p.bars[label] == nil {
		p.bars[label] = p.display.New(max(total, 1), mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound(""),
			mpb.PrependDecorators(decor.Name(label, decor.WC{W: 7, C: decor.DindentRight})),
			mpb.AppendDecorators(decor.NewPercentage("%d", decor.WC{W: 4})))
	}
	return p.bars[label]
}

func (p *progressPrinter) addUploadedBytes(bytes int, total int64) {
	if p.display != nil {
		p.getBar("upload", total).IncrBy(bytes)
	}
}

// update prints the state of receipt, which is nil until the daemon has written one.
func (p *progressPrinter) update(receipt *bundle.Receipt) {
	if p.startTime.IsZero() {
		p.startTime = time.Now()
	}
	if receipt == nil {
		if time.Since(p.startTime) > noReceiptWarningDelay {
			p.printIfChanged("no receipt yet; is the daemon running, and is this one of its drop directories?")
		}
		return
	}
	if !receipt.State.IsFinal() {
		line := strings.TrimSpace(fmt.Sprintf("%s %s", receipt.State, cmp.Or(receipt.Reason, string(receipt.JobID))))
		if receipt.Notice != "" {
			line += " (" + receipt.Notice + ")"
		}
		p.printIfChanged(line)
	}
	if p.display != nil && receipt.Progress != nil {
		const steps = 1000
		p.getBar("map", steps).SetCurrent(int64(receipt.Progress.Map * steps))
		p.getBar("reduce", steps).SetCurrent(int64(receipt.Progress.Reduce * steps))
	}
}

func (p *progressPrinter) printIfChanged(line string) {
	if line != p.lastLine {
		p.lastLine = line
		fmt.Fprintln(p.out, escapeControls(p.name+": "+line))
	}
}

// close stops the progress bars and leaves them on the screen.
func (p *progressPrinter) close() {
	if p.display != nil {
		for _, bar := range p.bars {
			bar.Abort(false)
		}
		p.display.Wait()
	}
}
