package runner

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// The limits on code.
const (
	// MaxCodeBytes bounds the file that is uploaded.
	MaxCodeBytes = 256 << 20
	// maxUnpackedBytes and maxUnpackedFiles bound what comes of an archive, with the archives inside it.
	maxUnpackedBytes = 1 << 30
	maxUnpackedFiles = 100_000
)

// Code is a function's file, made ready to run in a folder of its own.
type Code struct {
	// ClassName is the config's, or else the one that a Java archive declares.
	ClassName string
	// Warning may name something in the code that is not acted on.
	Warning string

	dir string
	// file is the upload, and paths are where Python finds the user's modules.
	file  string
	paths []string
	// inputType and outputType are the classes that a Java function takes and returns.
	inputType, outputType string
}

// Unpack makes a folder under parent, and has fill write the code into it. The config's CodePath names that file.
// Code that is at fault gets an *api.Error. The caller removes the Code when no instance needs it.
func Unpack(config function.Config, parent string, fill func(io.Writer) error) (*Code, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "function-")
	if err != nil {
		return nil, err
	}
	code := &Code{ClassName: config.ClassName, dir: dir, file: filepath.Join(dir, "code", FileName(config.CodePath()))}
	err = code.write(fill)
	if err == nil {
		err = code.prepare(config)
	}
	if err != nil {
		return nil, errors.Join(err, code.Remove())
	}
	return code, nil
}

// FileName is the last part of a path of any system, or else a name that is safe to use.
func FileName(path string) string {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	if !filepath.IsLocal(name) || name == "." || len(name) > 255 || strings.ContainsRune(name, 0) {
		return "function"
	}
	return name
}

func (c *Code) write(fill func(io.Writer) error) error {
	if err := os.Mkdir(filepath.Dir(c.file), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(c.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	err = fill(file)
	return errors.Join(err, file.Close())
}

func (c *Code) prepare(config function.Config) error {
	switch config.Runtime {
	case function.Python:
		return c.preparePython()
	case function.Java:
		return c.prepareJava(config)
	}
	return nil
}

// Dir is the folder, in which the caller may keep other files that should go with it.
func (c *Code) Dir() string { return c.dir }

func (c *Code) dirOf(instance int) string {
	return filepath.Join(c.dir, fmt.Sprint("instance-", instance))
}

// Remove deletes the folder, with what the instances have left in it. It does nothing to nil.
func (c *Code) Remove() error {
	if c == nil {
		return nil
	}
	return os.RemoveAll(c.dir)
}

// allowance is what may still be unpacked.
type allowance struct {
	bytes uint64
	files int
}

func newAllowance() *allowance { return &allowance{bytes: maxUnpackedBytes, files: maxUnpackedFiles} }

// open checks an archive's names and sizes before anything is read from it. Package zip holds an entry to its size.
func (a *allowance) open(path string) (*zip.ReadCloser, error) {
	name := filepath.Base(path)
	archive, err := zip.OpenReader(path)
	if archive == nil {
		return nil, function.Refuse("The file %s is not a zip archive: %v", name, err)
	}
	if err := a.charge(name, archive.File); err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	return archive, nil
}

func (a *allowance) charge(name string, entries []*zip.File) error {
	for _, entry := range entries {
		if !filepath.IsLocal(entry.Name) {
			return function.Refuse("The archive %s has the entry %q, which lies outside its folder", name, entry.Name)
		}
		if entry.UncompressedSize64 > a.bytes || a.files == 0 {
			return function.Refuse("The archive %s unpacks to more than %d bytes or %d files",
				name, maxUnpackedBytes, maxUnpackedFiles)
		}
		a.bytes -= entry.UncompressedSize64
		a.files--
	}
	return nil
}

// unzip makes only folders and plain files, so a link in the archive cannot lead a later entry elsewhere.
func (a *allowance) unzip(path, dir string) error {
	archive, err := a.open(path)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if err = extract(entry, filepath.Join(dir, entry.Name)); err != nil {
			err = function.Refuse("The entry %q of %s cannot be unpacked: %v", entry.Name, filepath.Base(path), err)
			break
		}
	}
	return errors.Join(err, archive.Close())
}

func extract(entry *zip.File, path string) error {
	if entry.FileInfo().IsDir() {
		return os.MkdirAll(path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600|entry.Mode()&0o100)
	if err != nil {
		return errors.Join(err, content.Close())
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), content.Close())
}

func (c *Code) preparePython() error {
	name := filepath.Base(c.file)
	ending := filepath.Ext(name)
	if ending != ".zip" && ending != ".whl" {
		c.paths = []string{filepath.Dir(c.file)}
		return nil
	}
	limit := newAllowance()
	unpacked := filepath.Join(c.dir, "unpacked")
	if err := limit.unzip(c.file, unpacked); err != nil {
		return err
	}
	if ending == ".whl" {
		c.paths = []string{unpacked}
		return nil
	}
	stem := strings.TrimSuffix(name, ending)
	project := filepath.Join(unpacked, stem)
	sources := filepath.Join(project, "src")
	if !filepath.IsLocal(stem) || !exists(sources) {
		return function.Refuse("The archive %s must have its modules in the folder %s/src", name, stem)
	}
	libraries := filepath.Join(c.dir, "libraries")
	c.paths = []string{sources, libraries}
	dependencies, _ := os.ReadDir(filepath.Join(project, "deps")) // It need not have any.
	for _, dependency := range dependencies {
		if filepath.Ext(dependency.Name()) != ".whl" {
			c.Warning = fmt.Sprintf("deps/%s is not installed, because it is not a wheel", dependency.Name())
			continue
		}
		if err := limit.unzip(filepath.Join(project, "deps", dependency.Name()), libraries); err != nil {
			return err
		}
	}
	if len(dependencies) == 0 && exists(filepath.Join(project, "requirements.txt")) {
		c.Warning = "requirements.txt is not installed: put the wheels in " + stem + "/deps, or install them for python3"
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
