package console

import (
	"sync"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/health"
)

// Chinese returns the phrases of the Chinese pages, so that an alert gives a cause in the same words.
var Chinese = sync.OnceValue(func() phrase.Catalogue { return loadFolder("languages/zh-CN/phrases") })

// why words a concern's or a wait's detail. A handler's own error stays as it is.
func (v *viewer) why(why error, english string) string {
	return v.phrases.Word(health.Explain(why, english))
}

// ours words an error's text, if it is one that Nacron has written.
func (v *viewer) ours(english string) string { return v.why(nil, english) }
