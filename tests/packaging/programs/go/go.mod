module packaged

go 1.26.6
