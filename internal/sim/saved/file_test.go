package saved

import (
	"strings"
	"testing"
)

const sample = `{"zksim":1,"error":"a < b","servers":3}
{"process":"a","does":"starts"}
{"after":"1.5s","process":"a","fault":"partition","for":"15s","form":"replies","while":"idle"}
`

func TestAFileAsEditorsSaveItIsTheSame(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", " \r\n\r\n"), strings.TrimSpace(sample)} {
		if f, err := Parse([]byte(text)); err != nil || string(f.Bytes()) != sample {
			t.Errorf("%q gives %+v, %v", text, f, err)
		}
	}
}

func TestADamagedFileIsRefusedWithTheCause(t *testing.T) {
	for want, text := range map[string]string{
		"first line":       "",
		"update zksim":     `{"zksim":2}`,
		"no \"zksim\"":     `{}`,
		"step 3":           sample + "<<<<<<< HEAD\n",
		"step 3: invalid":  sample + "}\n" + sample,
		"step 2":           sample[:len(sample)-9],
		"no kind of fault": strings.Replace(sample, "partition", "flood", 1),
		"no form":          strings.Replace(sample, "replies", "sideways", 1),
		"lacks its length": strings.Replace(sample, `"for":"15s",`, "", 1),
		"ten years":        strings.Replace(sample, "15s", "-15s", 1),
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
