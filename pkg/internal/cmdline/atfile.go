package cmdline

import (
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// expandFiles puts a file's words in the place of @path, if there is such a file. @@x stands for @x.
func expandFiles(args []string) ([]string, error) { return expandWithin(args, nil) }

func expandWithin(args, openFiles []string) (expanded []string, err error) {
	for _, arg := range args {
		path, isMarked := strings.CutPrefix(arg, "@")
		if isMarked && strings.HasPrefix(path, "@") {
			expanded = append(expanded, path)
			continue
		}
		var text []byte
		if isMarked {
			text, err = source.ReadTextFile(path)
		}
		if !isMarked || err != nil {
			expanded = append(expanded, arg)
			err = nil
			continue
		}
		if slices.Contains(openFiles, path) {
			return nil, Usagef("The argument file %s names itself", Quote(path))
		}
		words, err := shlex.Split(string(text))
		if err != nil {
			return nil, Usagef("The argument file %s cannot be read: %v", Quote(path), err)
		}
		words, err = expandWithin(words, append(openFiles, path))
		if err != nil {
			return nil, err
		}
		expanded = append(expanded, words...)
	}
	return expanded, nil
}
