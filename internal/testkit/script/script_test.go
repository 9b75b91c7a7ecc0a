package script_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/script"
)

func ExampleCase_Verify() {
	c, _ := script.Parse("echo", "a set /n \"one\"\n\tone\nb set /n \"two\"\n\tthree\n")
	fmt.Println(c.Verify(func(step script.Step) ([]string, error) { return []string{string(step.Data)}, nil }))
	// Output:
	// echo: step 2: b set /n "two"
	// want: three
	//  got: two
}

func TestCasePrintsAsItWasRead(t *testing.T) {
	const text = "# Why.\na multi; create /a \"x; y\" acl=user:alice:rw; delete /b\n\tok\n\t- more\n\n# And.\nb close\n"
	c, err := script.Parse("case", text)
	if err != nil || c.String() != text {
		t.Fatalf("%v\n%v", err, c)
	}
	if create := c.Steps[0].Parts[0]; string(create.Data) != "x; y" || script.ACL(create.ACL) != "acl=user:alice:rw" {
		t.Errorf("%+v", create)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"a":                       "verb is missing",
		"a multi;; get /n":        "verb is missing",
		"a get /n wacth":          `no option "wacth"`,
		"a set /n version=one":    "version=one",
		`a set /n "open`:          `"open`,
		"a setACL /n acl=world:r": "scheme:id:perms",
	} {
		if _, err := script.Parse("case", "\n"+line); err == nil || !strings.HasPrefix(err.Error(), "case:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
