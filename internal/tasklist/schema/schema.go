// Package schema embeds the JSON Schema of the task list, for editors. Nacron itself does not validate with it:
// it admits all that package tasklist does, in every spelling, and so a little more. That package's tests hold the two
// together. It imports nothing of the module.
package schema

import _ "embed" // for JSON

// JSON is the schema, in draft 7, which editors know best.
//
//go:embed tasks.schema.json
var JSON []byte
