package tasklist

import (
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

const maxMetadataPairs = 32

// metadata is a mapping of text to text. An empty one is nil.
func metadata(name string, at func(*task.Task) *map[string]string) field {
	return field{name, func(d *draft, v value) (err error) {
		*at(&d.Task), err = readMetadata(v)
		return err
	}}
}

func readMetadata(v value) (map[string]string, error) {
	switch {
	case v.kind != kindMap && v.kind != kindNull:
		return nil, phrase.Errorf("expected keys and values, such as {zone: east}, but found %s", v.describe())
	case len(v.items) == 0:
		return nil, nil
	case len(v.items) > 2*maxMetadataPairs:
		return nil, phrase.Errorf("it has %d keys; the limit is %d", len(v.items)/2, maxMetadataPairs)
	}
	pairs := map[string]string{}
	for k, val := range v.pairs {
		key, err := k.scalar()
		if err != nil {
			return nil, err
		}
		text, err := val.scalar()
		switch {
		case err != nil:
			return nil, phrase.Errorf("%s: %w", quote(key), err)
		case key == "":
			return nil, phrase.Errorf("a key is empty")
		case text == "" && typingHint(key) != nil:
			return nil, phrase.Errorf("%s has no value; %s", quote(key), typingHint(key))
		case text == "":
			return nil, phrase.Errorf("%s has no value", quote(key))
		case max(len(key), len(text)) > maxNameBytes:
			return nil, phrase.Errorf("%s: a key or a value has at most %d bytes", quote(key), maxNameBytes)
		case pairs[key] != "":
			return nil, phrase.Errorf("duplicate key %s", quote(key))
		}
		pairs[key] = text
	}
	return pairs, nil
}
