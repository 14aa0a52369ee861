package console

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/text/language"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/crontext"
)

// catalogue is the console's text in one language. An entry has {0}, {1} and so on for its arguments, and may be
// "singular|plural", by whether the first is 1.
type catalogue struct {
	// Tag is the language as HTML and the cookie name it.
	Tag     string
	words   crontext.Language
	entries map[string]string
	// phrases words the errors that come from other packages. English needs none.
	phrases phrase.Catalogue
	// ForScripts is the entries that start with "script.", as JSON.
	ForScripts string
}

// catalogues starts with the default.
type catalogues []*catalogue

func loadCatalogues() catalogues {
	return catalogues{loadCatalogue("en", crontext.English), loadCatalogue("zh-CN", crontext.Chinese)}
}

func loadCatalogue(tag string, w crontext.Language) *catalogue {
	c := &catalogue{Tag: tag, words: w, entries: loadFolder("languages/" + tag), phrases: loadFolder("languages/" + tag + "/phrases")}
	forScripts := map[string]string{}
	for key, text := range c.entries {
		if key, ok := strings.CutPrefix(key, "script."); ok {
			forScripts[key] = text
		}
	}
	c.ForScripts = toJSON(forScripts)
	return c
}

func loadFolder(folder string) (entries map[string]string) {
	parts, _ := fs.Glob(files, folder+"/*.json") // the pattern is well formed
	for _, part := range parts {
		content, err := files.ReadFile(part)
		if err == nil {
			err = json.Unmarshal(content, &entries)
		}
		if err != nil {
			panic(err) // the file is built in
		}
	}
	return entries
}

// choose returns the catalogue that the user has switched to, or else the first that the browser accepts.
func (all catalogues) choose(switched, acceptLanguage string) *catalogue {
	wanted, _, _ := language.ParseAcceptLanguage(acceptLanguage[:min(len(acceptLanguage), 256)]) // a bad header wants none
	if tag, err := language.Parse(switched); err == nil {
		wanted = append([]language.Tag{tag}, wanted...)
	}
	for _, tag := range wanted {
		base, _ := tag.Base()
		for _, c := range all {
			if own, _, _ := strings.Cut(c.Tag, "-"); own == base.String() {
				return c
			}
		}
	}
	return all[0]
}

// say returns an entry with its arguments, or the key of one that does not exist.
func (c *catalogue) say(key string, args ...any) string {
	text, ok := c.entries[key]
	if !ok {
		return key
	}
	if len(args) == 0 {
		return text
	}
	var pairs []string
	for i, arg := range args {
		value := fmt.Sprint(arg)
		if n, ok := arg.(int); ok {
			value = number(n)
		}
		pairs = append(pairs, fmt.Sprintf("{%d}", i), value)
	}
	if one, many, ok := strings.Cut(text, "|"); ok && pairs[1] == "1" {
		text = one
	} else if ok {
		text = many
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// name returns the words for a value such as an outcome, or the value itself if it comes from a newer release.
func (c *catalogue) name(group string, value any) string {
	if text, ok := c.entries[fmt.Sprintf("%s.%v", group, value)]; ok {
		return text
	}
	return fmt.Sprint(value)
}

// toJSON is for strings, and maps and structs of them, which cannot fail.
func toJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
