module pulumi-ssh/tests/wine/pipes

go 1.24

require github.com/Microsoft/go-winio v0.6.2

require golang.org/x/sys v0.10.0
