name: docker-java
description: Runs a container on a host that may still be booting
runtime: java
