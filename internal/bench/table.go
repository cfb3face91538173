package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A table collects samples, and prints their medians. Rows and columns keep the order of first use.
type table struct {
	// subject is the column that is divided by each of the others, if any.
	subject       string
	rows, columns []string
	samples       map[cell][]float64
}

type cell struct{ row, column string }

func newTable(subject string) *table {
	return &table{subject: subject, samples: map[cell][]float64{}}
}

func (t *table) add(row, column string, sample float64) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	t.samples[cell{row, column}] = append(t.samples[cell{row, column}], sample)
}

func (t *table) print(w io.Writer) {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	defer out.Flush()
	var divisors []string
	header := append([]string{""}, t.columns...)
	for _, column := range t.columns {
		if t.subject != "" && column != t.subject {
			divisors = append(divisors, column)
			header = append(header, t.subject+"/"+column)
		}
	}
	fmt.Fprintln(out, strings.Join(header, "\t"))
	for _, row := range t.rows {
		line := []string{row}
		for _, column := range t.columns {
			line = append(line, format(t.median(row, column)))
		}
		for _, column := range divisors {
			subject, measured := t.median(row, t.subject)
			divisor, _ := t.median(row, column)
			line = append(line, format(subject/divisor, measured && divisor > 0))
		}
		fmt.Fprintln(out, strings.Join(line, "\t"))
	}
}

func (t *table) median(row, column string) (value float64, measured bool) {
	sorted := slices.Sorted(slices.Values(t.samples[cell{row, column}]))
	if len(sorted) == 0 {
		return 0, false
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2, true
}

func format(value float64, measured bool) string {
	switch {
	case !measured:
		return "-"
	case value >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
}
