name: packaged-java
description: Uses the package after `pulumi package add`. The test adds the pom.xml of examples/docker-java.
runtime: java
