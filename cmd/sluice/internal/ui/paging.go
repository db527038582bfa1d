package ui

import (
	"maps"
	"net/url"
	"strconv"
)

// pageSize keeps a page small however long its list is.
const pageSize = 50

// paged is one page of a list.
type paged[T any] struct {
	Rows []T
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are addresses, and are empty at the ends.
	Previous, Next string
}

// paginate returns the page that a parameter of the address names, or the nearest that exists.
func paginate[T any](all []T, address *url.URL, parameter string) paged[T] {
	query, pages := address.Query(), max((len(all)+pageSize-1)/pageSize, 1)
	asked, _ := strconv.Atoi(query.Get(parameter)) // Anything else is the first page.
	number := min(max(asked, 1), pages)
	link := func(to int) string {
		if to < 1 || to > pages {
			return ""
		}
		other := maps.Clone(query)
		other.Set(parameter, strconv.Itoa(to))
		return address.EscapedPath() + "?" + other.Encode()
	}
	start, end := (number-1)*pageSize, min(number*pageSize, len(all))
	return paged[T]{Rows: all[start:end], First: start + 1, Last: end, Total: len(all), Previous: link(number - 1), Next: link(number + 1)}
}

// withRows returns the same page with each row made into another. The function is given the index in the whole list.
func withRows[T, U any](p paged[T], convert func(index int, row T) U) paged[U] {
	rows := make([]U, len(p.Rows))
	for i, row := range p.Rows {
		rows[i] = convert(p.First-1+i, row)
	}
	return paged[U]{Rows: rows, First: p.First, Last: p.Last, Total: p.Total, Previous: p.Previous, Next: p.Next}
}
