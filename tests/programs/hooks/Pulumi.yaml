name: hooks
description: A tunnel whose hooks log their names
runtime: python
