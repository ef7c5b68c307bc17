// Command gensdk writes one language's SDK from a package schema, with Pulumi's own code generator.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"text/template"

	dotnet "github.com/pulumi/pulumi-dotnet/pulumi-language-dotnet/v3/codegen"
	"github.com/pulumi/pulumi-java/pkg/codegen/java"
	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// Named in the header of each generated file.
const tool = "make generate"

// Pulumi's generator writes no Maven project.
//
//go:embed pom.xml.tmpl
var pomTemplate string

func main() {
	if len(os.Args) != 5 {
		fmt.Fprintln(os.Stderr, "usage: gensdk nodejs|python|go|dotnet|java SCHEMA LOGO FOLDER")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, "gensdk:", err)
		os.Exit(1)
	}
}

func run(language, schemaPath, logo, folder string) error {
	pkg, err := load(schemaPath)
	if err != nil {
		return fmt.Errorf("%s: %w", schemaPath, err)
	}
	files, err := generate(language, pkg, logo)
	if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func load(path string) (*schema.Package, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var spec schema.PackageSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	// The schema refers to no other package, so there is nothing to load.
	pkg, diagnostics, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	if err != nil {
		return nil, err
	}
	for _, diagnostic := range diagnostics {
		fmt.Fprintln(os.Stderr, diagnostic.Summary, diagnostic.Detail)
	}
	if diagnostics.HasErrors() {
		return nil, fmt.Errorf("not a valid package schema")
	}
	return pkg, nil
}

func generate(language string, pkg *schema.Package, logo string) (map[string][]byte, error) {
	switch language {
	case "nodejs":
		return nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
	case "python":
		return python.GeneratePackage(tool, pkg, nil, nil)
	case "go":
		// Adds go.mod. In the schema, this setting would change the other languages' SDKs too.
		pkg.SupportPack = true
		return gogen.GeneratePackage(tool, pkg, nil)
	case "dotnet":
		return generateDotnet(pkg, logo)
	case "java":
		return generateJava(pkg)
	default:
		return nil, fmt.Errorf("unknown language %q: use nodejs, python, go, dotnet or java", language)
	}
}

// The generator fetches the package's icon with Go's default HTTP client, which here reads it from disk.
func generateDotnet(pkg *schema.Package, logo string) (map[string][]byte, error) {
	if _, err := os.Stat(logo); err != nil {
		return nil, err
	}
	http.DefaultClient.Transport = http.NewFileTransport(http.Dir(filepath.Dir(logo)))
	pkg.LogoURL = "file:///" + filepath.Base(logo)
	return dotnet.GeneratePackage(tool, pkg, nil, nil)
}

func generateJava(pkg *schema.Package) (map[string][]byte, error) {
	var pom bytes.Buffer
	if err := template.Must(template.New("pom").Parse(pomTemplate)).Execute(&pom, pkg); err != nil {
		return nil, err
	}
	return java.GeneratePackage(tool, pkg, map[string][]byte{"pom.xml": pom.Bytes()}, nil, false, false)
}
