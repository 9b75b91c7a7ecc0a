package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func manual(t *testing.T) map[string]string {
	names, _ := fs.Glob(repository, "docs/*.md")
	pages := make(map[string]string)
	for _, name := range append(names, "README.md") {
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(text)
	}
	return pages
}

func TestTheDocsShowOnlyCodeThatIsCompiled(t *testing.T) {
	var code strings.Builder
	err := fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		code.WriteString(withoutSpace(string(text)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, page := range manual(t) {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(code.String(), withoutSpace(block[1])) {
				t.Errorf("%s has code that is in no Go file:\n%s", name, block[1])
			}
		}
	}
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	for name, page := range manual(t) {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[#)]`).FindAllStringSubmatch(page, -1) {
			if _, err := fs.Stat(repository, path.Join(path.Dir(name), link[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestTheTokensInTheDocsReplay(t *testing.T) {
	pages := manual(t)
	pages["help"] = newReplayCommand().Example
	for name, page := range pages {
		for _, token := range regexp.MustCompile(`zksim replay ([\w-]+\.z[\w-]+)`).FindAllStringSubmatch(page, -1) {
			if _, err := simulate(t, "replay", token[1]); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
