package ui

import (
	"net/http"
	"strconv"
)

const pageSize = 50

// paged is one page of a listing. First and Next are URLs, or empty where they would lead nowhere.
type paged[T any] struct {
	Items       []T
	Total       int
	First, Next string
}

func newPaged[T any](r *http.Request, items []T, total int, next string) paged[T] {
	p := paged[T]{Items: items, Total: total}
	query := r.URL.Query()
	if query.Has("page") {
		query.Del("page")
		p.First = r.URL.Path + "?" + query.Encode()
	}
	if next != "" {
		query.Set("page", next)
		p.Next = r.URL.Path + "?" + query.Encode()
	}
	return p
}

// pageOf pages a listing that the API gives whole.
func pageOf[T any](r *http.Request, all []T) paged[T] {
	from, _ := strconv.Atoi(r.FormValue("page")) // Anything else is the first page.
	from = min(max(from, 0), len(all))
	to, next := min(from+pageSize, len(all)), ""
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return newPaged(r, all[from:to], len(all), next)
}
