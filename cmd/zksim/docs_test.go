package main

import (
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func manual(t *testing.T) map[string]string {
	names, _ := fs.Glob(repository, "docs/*.md")
	pages := make(map[string]string)
	for _, name := range append(names, "README.md", "CHANGELOG.md") {
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(text)
	}
	return pages
}

// goCode joins the files whose names end in suffix, without white space.
func goCode(t *testing.T, suffix string) string {
	var code strings.Builder
	err := fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		code.WriteString(withoutSpace(string(text)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return code.String()
}

func TestTheDocsShowOnlyCodeThatIsCompiled(t *testing.T) {
	code := goCode(t, ".go")
	for name, page := range manual(t) {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(code, withoutSpace(block[1])) {
				t.Errorf("%s has code that is in no Go file:\n%s", name, block[1])
			}
		}
	}
}

// publicPackages returns the doc comment of each package that a user can import and that exports something.
func publicPackages(t *testing.T) map[string]string {
	comments, exports := make(map[string]string), make(map[string]bool)
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "internal" || entry.Name() == "testdata" || name == "fuzz/published"):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", name), nil, parser.ParseComments)
		if err != nil {
			return err
		}
		comments[path.Dir(name)] += file.Doc.Text()
		if file.Name.Name != "main" && ast.FileExports(file) {
			exports[path.Dir(name)] = true
		}
		return nil
	})
	maps.DeleteFunc(comments, func(dir, _ string) bool { return !exports[dir] })
	if err != nil || len(comments) == 0 {
		t.Fatal("no public packages: ", err)
	}
	return comments
}

// A block that starts with "$ " is a shell command.
func TestEachPublicPackageOpensWithAnExampleThatIsCompiled(t *testing.T) {
	tests := goCode(t, "_test.go")
	for dir, text := range publicPackages(t) {
		opensWithExample := false
		for i, block := range new(comment.Parser).Parse(text).Content {
			code, ok := block.(*comment.Code)
			if !ok || strings.HasPrefix(code.Text, "$ ") {
				continue
			}
			opensWithExample = opensWithExample || i == 1
			if !strings.Contains(tests, withoutSpace(code.Text)) {
				t.Errorf("the doc comment of %s has code that is in no test or example:\n%s", dir, code.Text)
			}
		}
		if !opensWithExample {
			t.Errorf("the doc comment of %s has no example after its first paragraph", dir)
		}
	}
}

// anchorsOf are those that a forge gives a page's headings.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*?)\r?$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for name, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading for #%s", name, target, anchor)
			}
		}
	}
}

func TestTheTokensInTheDocsReplay(t *testing.T) {
	pages := manual(t)
	pages["help"] = newReplayCommand().Example
	for name, page := range pages {
		for _, token := range regexp.MustCompile(`zksim replay ([\w-]+\.z[\w-]+)`).FindAllStringSubmatch(page, -1) {
			if _, err := runScenarios(t, "replay", token[1]); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
