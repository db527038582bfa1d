package differential

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Run gives the traces of cases under one controller.
type Run func(context.Context, []Case) ([]Trace, error)

// Cache keeps a controller's traces in a folder, by the hash of the case.
type Cache struct {
	Dir string
	Run Run
}

// Get runs only the cases that it has no trace for.
func (c Cache) Get(ctx context.Context, cases []Case) ([]Trace, error) {
	traces := make([]Trace, len(cases))
	var missing []Case
	var places []int
	for i, one := range cases {
		text, err := os.ReadFile(c.path(one))
		if errors.Is(err, fs.ErrNotExist) {
			missing, places = append(missing, one), append(places, i)
			continue
		}
		if err := errors.Join(err, json.Unmarshal(text, &traces[i])); err != nil {
			return nil, err
		}
	}
	fresh, err := c.Refresh(ctx, missing)
	for i, trace := range fresh {
		traces[places[i]] = trace
	}
	return traces, err
}

// Refresh runs all the cases, and keeps their traces.
func (c Cache) Refresh(ctx context.Context, cases []Case) ([]Trace, error) {
	traces, err := c.Run(ctx, cases)
	if err := errors.Join(err, os.MkdirAll(c.Dir, 0o755)); err != nil {
		return nil, err
	}
	for i, trace := range traces {
		if err := os.WriteFile(c.path(cases[i]), encode(trace), 0o644); err != nil {
			return nil, err
		}
	}
	return traces, nil
}

func (c Cache) path(one Case) string { return filepath.Join(c.Dir, one.Hash()+".json") }
