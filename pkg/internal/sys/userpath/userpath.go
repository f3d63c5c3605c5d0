// Package userpath checks a path that a user has written in a flag, a variable or a setting.
package userpath

import (
	"fmt"
	"strings"
)

// Check refuses a path that starts with a ~. The shell leaves that alone after = and in quotes, and no conf file
// expands it. A directory of that name would invite a clean-up that deletes the user's home.
func Check(path string) error {
	if !strings.HasPrefix(path, "~") {
		return nil
	}
	return fmt.Errorf("%q starts with a ~ that no shell has expanded: "+
		"write the full path, or ./%s for a file of that name", path, path)
}
