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

// The tests that parse and run the guides' code read only the English pages. This one makes them hold for the Chinese.
func TestEveryGuideHasAChineseVersionWithTheSameCode(t *testing.T) {
	english, chinese := filepath.Join(checkout, "docs", "guides"), filepath.Join(checkout, "docs", "zh-CN", "guides")
	var names []string
	for _, dir := range []string{english, chinese} {
		pages, _ := filepath.Glob(filepath.Join(dir, "*.md"))
		if len(pages) == 0 {
			t.Fatalf("found no guides in %s", dir)
		}
		for _, page := range pages {
			names = append(names, filepath.Base(page))
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		t.Run(name, func(t *testing.T) {
			want, got := fence.FindAllString(read(t, english, name), -1), fence.FindAllString(read(t, chinese, name), -1)
			if len(got) != len(want) {
				t.Fatalf("the English page has %d code blocks, and the Chinese page has %d", len(want), len(got))
			}
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("code block %d is in English:\n%s\nand in Chinese:\n%s", i+1, want[i], got[i])
				}
			}
		})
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
	chinese, _ := filepath.Glob(filepath.Join(checkout, "docs", "zh-CN", "*", "*.md"))
	chineseIndex := filepath.Join(checkout, "docs", "zh-CN", "README.md") // one of pages
	if len(readmes) == 0 || len(pages) == 0 || len(chinese) == 0 {
		t.Fatal("found no manual")
	}
	linked := map[string]bool{}
	for _, page := range slices.Concat(readmes, pages, chinese, []string{index, filepath.Join(checkout, "CHANGELOG.md")}) {
		for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
				itsIndex := index
				if slices.Contains(chinese, target) {
					itsIndex = chineseIndex
				}
				linked[target] = linked[target] || page == itsIndex
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
	for _, page := range slices.Concat(pages, chinese) {
		if !linked[page] {
			t.Errorf("the index does not link to %s", page)
		}
	}
}
