package watcher

import (
	"slices"
	"sync"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// tempFileIndex maps a final path to the temporary files that will be renamed to it, so that finding them needs no
// directory listing.
type tempFileIndex struct {
	mu          sync.Mutex
	byFinalPath map[string][]string
}

func (t *tempFileIndex) add(temp string) {
	target := GetFinalName(temp)
	t.mu.Lock()
	defer t.mu.Unlock()
	if target != temp && !slices.Contains(t.byFinalPath[target], temp) {
		if t.byFinalPath == nil {
			t.byFinalPath = map[string][]string{}
		}
		t.byFinalPath[target] = append(t.byFinalPath[target], temp)
	}
}

func (t *tempFileIndex) remove(temp string) {
	if target := GetFinalName(temp); target != temp {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.filterTempFiles(target, func(other string) bool { return other != temp })
	}
}

func (t *tempFileIndex) removeMissing(root *safedir.Dir) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for target := range t.byFinalPath {
		t.filterTempFiles(target, func(temp string) bool {
			_, err := root.Stat(temp)
			return err == nil
		})
	}
}

func (t *tempFileIndex) filterTempFiles(target string, shouldKeep func(temp string) bool) {
	if remaining := slices.DeleteFunc(t.byFinalPath[target], func(temp string) bool { return !shouldKeep(temp) }); len(remaining) > 0 {
		t.byFinalPath[target] = remaining
	} else {
		delete(t.byFinalPath, target)
	}
}

// ListTempFiles returns the temporary files of uploads whose final path is file.
func (w *Watcher) ListTempFiles(file string) []string {
	w.tempFiles.mu.Lock()
	defer w.tempFiles.mu.Unlock()
	return slices.Clone(w.tempFiles.byFinalPath[file])
}
