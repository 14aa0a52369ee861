package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout = "../.."

var fence = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) (found []string) {
	t.Helper()
	for _, match := range fence.FindAllStringSubmatch(read(t, checkout, page), -1) {
		if match[1] == language {
			found = append(found, match[2])
		}
	}
	return found
}

func TestTheReadmesHaveTheSameCode(t *testing.T) {
	comment := regexp.MustCompile(` +# .*`)
	for _, language := range []string{"sh", "go", "yaml", "java"} {
		english, chinese := blocks(t, "README.md", language), blocks(t, "README.zh-CN.md", language)
		same := slices.EqualFunc(english, chinese, func(a, b string) bool {
			return comment.ReplaceAllString(a, "") == comment.ReplaceAllString(b, "")
		})
		if !same || len(english) == 0 {
			t.Errorf("their %s differs:\n%s\n%s", language, english, chinese)
		}
	}
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (found []string) {
	dropped := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		found = append(found, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsInTheIndex(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	readmes, _ := filepath.Glob(filepath.Join(checkout, "README*.md"))
	pages, _ := filepath.Glob(filepath.Join(checkout, "docs", "*", "*.md"))
	index := filepath.Join(checkout, "docs", "README.md")
	if len(readmes) == 0 || len(pages) == 0 {
		t.Fatal("found no manual")
	}
	linked := map[string]bool{}
	for _, page := range slices.Concat(readmes, pages, []string{index, filepath.Join(checkout, "CHANGELOG.md")}) {
		for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
				linked[target] = linked[target] || page == index
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("the index does not link to %s", page)
		}
	}
}
