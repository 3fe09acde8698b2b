package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// A reader takes the header of an if or a switch for a condition, and misses an assignment to an outer variable there.
func TestHeadersAssignOnlyToTheirOwnVariables(t *testing.T) {
	files := token.NewFileSet()
	check := func(n ast.Node) bool {
		var header ast.Stmt
		switch statement := n.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		}
		if declaration, isAssignment := header.(*ast.AssignStmt); header != nil && (!isAssignment || declaration.Tok != token.DEFINE) {
			t.Errorf("%s: put this on a line of its own", files.Position(header.Pos()))
		}
		return true
	}
	for _, root := range []string{"../cmd", ".", "../pkg"} {
		testfiles.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, 0)
			if err == nil {
				ast.Inspect(file, check)
			}
			return err
		}))
	}
}
