package report

import (
	"bytes"
	"fmt"
	"html"

	"sluice/test/bench/system"
)

const (
	chartWidth = 680
	labelWidth = 220
	longestBar = 310
	lineHeight = 24
)

// The chart has a background of its own, so it reads on light and dark pages.
const chartFrame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
 role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>Messages a second, from first publish to last delivery</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
%[3]s</svg>
`

var barColours = map[system.Role]string{
	system.Product: "#0b7285", system.Baseline: "#74b3be", system.Peer: "#8c959f", system.Limit: "#d8dee4",
}

// SaveChart draws the first metric of the named scenarios as bars on one scale.
// It leaves the file alone if none of them has been run.
func (rs Results) SaveChart(path string, names []string) error {
	var tables []Table
	var largest float64
	for _, name := range names {
		t := rs.Find(name)
		for _, row := range t.Rows {
			largest = max(largest, median(row.Series[0].Values))
		}
		if len(t.Rows) > 0 {
			tables = append(tables, t)
		}
	}
	if tables == nil {
		return nil
	}
	var b bytes.Buffer
	y := 0
	for _, t := range tables {
		y += lineHeight + 6
		fmt.Fprintf(&b, `<text x="16" y="%d" font-weight="600">%s</text>`+"\n", y, html.EscapeString(t.Title))
		for _, row := range t.Rows {
			y += lineHeight
			first := row.Series[0]
			width := longestBar * median(first.Values) / largest
			fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text>`,
				labelWidth-8, y, html.EscapeString(row.System))
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.0f" height="16" rx="2" fill="%s"/>`,
				labelWidth, y-13, width, barColours[row.Role])
			fmt.Fprintf(&b, `<text x="%.0f" y="%d">%s</text>`+"\n", labelWidth+width+8, y, t.cell(row, first.Metric))
		}
		y += 8
	}
	return write(path, fmt.Appendf(nil, chartFrame, chartWidth, y+12, b.Bytes()))
}
