package task

// HasTags says that tags has every one that is wanted.
func HasTags(tags, wanted map[string]string) bool {
	for key, value := range wanted {
		if have, ok := tags[key]; !ok || have != value {
			return false
		}
	}
	return true
}
