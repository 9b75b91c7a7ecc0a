package certs

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestADirectoryCanBeOpenedByManyAtOnce(t *testing.T) {
	for range 20 {
		dir := filepath.Join(t.TempDir(), "new")
		var opening sync.WaitGroup
		for range 4 {
			opening.Go(func() {
				if _, err := OpenDir(dir, []string{"client"}); err != nil {
					t.Error(err)
				}
			})
		}
		opening.Wait()
		_, err := OpenDir(dir, []string{"client"})
		if files, _ := os.ReadDir(dir); err != nil || len(files) != 3 {
			t.Fatal(err, files)
		}
	}
}
